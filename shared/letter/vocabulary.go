package letter

import (
	"strings"
	"sync"
)

// A masker uses these words to judge the value next to them. They are spelled as keyOf returns them.
var (
	// codeKeys come before an error's code.
	codeKeys = wordSet(`code status statuscode httpstatus http http/1.1 sqlstate errno error errorcode errcode errortype
		declinecode reason reasoncode resultcode responsecode retcode returncode respcode subcode exception state`)
	// dataCodes are words which show that the next word, "code" or "name", refers to a message's data, as in "coupon code".
	dataCodes = wordSet(`coupon promo promotion discount voucher gift referral invite verification zip postal post area
		country product item tracking booking confirmation`)
	// schemaKeys come before or after a name that belongs to the program or its configuration, such as a column's name.
	schemaKeys = wordSet(`column constraint relation table index schema database field fields property properties attribute
		parameter param argument header claim tag rule type kind event topic queue exchange bucket collection function method
		operation op action scope permission role template variable setting flag service provider enum extension step
		missing undefined required module keyerror`)
	// proseKeys come before a nested error text.
	proseKeys = wordSet(`error err errors message msg errmsg errormessage errordescription desc description detail reason title cause`)
	// entities come before the id or the name of something that a message refers to.
	entities = wordSet(`user username customer account tenant merchant member employee order invoice product item sku slug
		coupon voucher cart booking shipment subscription session device document file key org organization project city`)
	// valueKeys come before an ordinary number, which must not be mistaken for an HTTP status.
	valueKeys = wordSet(`id amount total quantity count size length limit balance price value offset line row found`)
	idKeys    = wordSet(`requestid hostid traceid correlationid spanid`)
	// replyWords come before an HTTP status.
	replyWords = wordSet(`returned responded replied answered response received got with unexpected upstream`)
	// grammar holds words that can follow an entity without being its name, as in "user email".
	grammar = wordSet(`is was has id name email address phone number status state total amount date type profile record data
		balance limit quantity price currency token key code service lookup item items line password role plan owner and or that`)
	httpStatuses = wordSet(`301 302 307 308 400 401 402 403 404 405 406 408 409 410 412 413 415 421 422 423 424 425 428 429
		431 450 451 452 500 501 502 503 504 507 520 521 522 523 524 529 535 550 552 553 554`)
	// calendar holds words that are part of a date when they are next to a number. Unlike the other sets, it is case-sensitive.
	calendar = wordSet(`Mon Tue Wed Thu Fri Sat Sun Monday Tuesday Wednesday Thursday Friday Saturday Sunday Jan Feb Mar Apr May Jun
		Jul Aug Sep Oct Nov Dec January February March April June July August September October November December`)
	fileTypes = wordSet(`json jsonl csv tsv xml txt pdf png jpg jpeg gif gz zip tar parquet avro xlsx docx mp4 tmp`)
)

// These are for the scripts that scripts.go reads.
var (
	// phraseWords maps a Chinese, Japanese, Korean or Thai word to its English key in the sets above.
	phraseWords = sync.OnceValue(func() map[string]string {
		english := map[string]string{}
		for key, words := range map[string]string{
			"status":   "状态码 狀態碼 响应码 ステータス สถานะ",
			"code":     "错误码 錯誤碼 返回码 结果码 应答码 业务码 异常码 代码 代碼 コード 코드 รหัส รหัสข้อผิดพลาด",
			"state":    "状态 狀態 状態 상태",
			"returned": "返回 返回了 响应 回應 回傳 错误 錯誤 异常 报错 失败 失敗 エラー 応答 レスポンス 응답 오류 에러 실패 ตอบกลับ ข้อผิดพลาด",
			"from":     "从 從 由",
			"to":       "变更为 变为 改为 更新为 變更為",
			"reason":   "原因 理由 사유 이유 원인 เหตุผล",
			"message":  "信息 消息 訊息 描述 详情 提示 メッセージ 메시지 ข้อความ",
			"field": `字段 欄位 参数 參數 属性 列 表 索引 约束 配置 配置项 模板 队列 主题 服务 接口 方法 权限 角色 类型 事件 规则 必填项
				フィールド 項目 パラメータ パラメーター 属性 カラム テーブル 制約 設定 テンプレート サービス 権限 イベント
				필드 항목 파라미터 매개변수 속성 컬럼 테이블 설정 템플릿 서비스 권한 이벤트 ฟิลด์ พารามิเตอร์`,
			"user": "用户 用戶 用户名 客户 客戶 会员 會員 员工 收件人 收货人 联系人 司机 骑手 买家 卖家 乘客 患者 姓名 ユーザー ユーザ ユーザー名 顧客 会員 사용자 고객 회원 수령인 직원 ผู้ใช้ ลูกค้า",
			"item": `订单 訂單 商品 账户 账号 帳號 商户 租户 店铺 门店 优惠券 发票 设备 文件 城市 仓库
				注文 アカウント 店舗 クーポン 請求書 ファイル 予約 주문 상품 계정 계좌 매장 쿠폰 파일 예약 คำสั่งซื้อ สินค้า บัญชี`,
			"coupon": "优惠码 兑换码 邀请码 验证码",
			"amount": "号 號 编号 番号 번호 金额 余额 数量 库存 价格 长度 金額 残高 在庫 금액 잔액 수량 재고 จำนวน",
		} {
			for word := range strings.FieldsSeq(words) {
				english[word] = key
			}
		}
		return english
	})
	// particles can come between one of the phraseWords and its value.
	particles = []string{"", "为", "為", "是", "は", "が", "는", "은", "가", "이"}
	// predicates are words that can come right after a name or an id, like "is" or "has" in English.
	predicates = strings.Fields(`不 未 已 的 没 沒 无 無 在 被 尚 暂 余额 账 库存 が は の を に 님 은 는 이 가 을 를 의 에 ไม่ ถูก`)
	// counters come after a number that is an amount. statusPhrases come after a number that is a status.
	counters      = strings.Fields(`条 條 个 個 件 次 行 元 人 名 笔 张 毫秒 秒 分 天 字 円 回 ミリ 건 개 원 명 회 초 รายการ บาท`)
	statusPhrases = strings.Fields(`错误 錯誤 异常 状态 响应 エラー を返 が返 で応答 오류 에러 응답`)
	// requiredPhrases follow the name of a field.
	requiredPhrases = strings.Split("is required,is missing,must ,不能为空,不能為空,不可为空,为必填,必填,必须,是必,は必須,が必須,が未入力,が未設定,を入力,は空,"+
		"은 필수,는 필수,은(는) 필수,값은 필수", ",")
	// notFoundPhrases come before a colon and the value that was refused.
	notFoundPhrases = strings.Fields(`不存在 未找到 找不到 未知 見つかりません 存在しません 不明な 없습니다 없음 않습니다 ไม่พบ`)

	// likeNames are ordinary words that start with the same characters as a family name or a title.
	likeNames = strings.Fields(`周期 马上 许可 許可 范围 曾经 黄金 様式 様子 様々`)
	// titles follow a person's name. notNames can also come before a title, but are not names.
	titles   = []string{"様", "さん", "님"}
	notNames = []string{"客", "仕", "同", "皆", "多", "模", "者", "員", "たく", "고객", "회원", "사장", "손", "기사"}
)

const (
	// familyNames are common Chinese family names. Characters that also start everyday words, such as 余 and 金, are left out.
	familyNames       = "王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭曾肖田董袁潘蒋蔡杜叶苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱江尹薛"
	longestPhraseWord = 48 // bytes
	// notFound is the key of a phrase that contains one of notFoundPhrases.
	notFound = "not found"
)

func wordSet(words string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
}

// keyOf normalizes a word, so that error_code, errorCode and Error-Code all become errorcode.
func keyOf(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
