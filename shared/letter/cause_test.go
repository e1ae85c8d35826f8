package letter_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
)

func TestCauseOf(t *testing.T) {
	for text, want := range map[string]string{
		"order 8812 not found":                                          "order * not found",
		"no row for 7c1f0a52-3b6e-4d0a-9c41-00000000000a":               "no row for *",
		"dial tcp 10.0.3.17:5432: i/o timeout after 1.5s":               "dial tcp *:5432: i/o timeout after *",
		"expired at 2026-12-31T12:00:00.5+01:00":                        "expired at *",
		`customer "alice \"a\"" can't use 'gold' and can't pay`:         "customer * can't use * and can't pay",
		"mail to ann.lee+x@example.com bounced":                         "mail to * bounced",
		"items [1 2 3] and 4, 5 are\n\tgone":                            "items [*] and * are; gone",
		"no such customer cus_NffrFeUfNVbHib in commit deadbeef":        "no such customer * in commit *",
		`cannot take "a long bo`:                                        "cannot take *",
		"field order_id is required":                                    "field order_id is required",
		"psp: status 503":                                               "psp: status 503",
		`decline code "stolen_card"`:                                    `decline code "stolen_card"`,
		`psp: {"id":"req_81","code":"stolen_card","message":"No, Ann"}`: "psp: {code: stolen_card}",
		"GET https://ann:secret@example.com/v1/users/ann?key=k: 404":    "GET https://example.com/v1/users/*: 404",
		"operation error S3: GetObject, https response error StatusCode: 404, RequestID: A1, HostID: b/c+d=, NoSuchKey: ": "S3 GetObject: NoSuchKey",
	} {
		assert.Equal(t, want, letter.CauseOf(text))
	}
}

func TestCauseOfInOtherScripts(t *testing.T) {
	for text, want := range map[string]string{
		"订单8000不存在":                                   "订单*不存在",
		"注文8000の在庫がありません":                             "注文*の在庫がありません",
		"连接数据库超时8000毫秒":                               "连接数据库超时*毫秒",
		"주문 8000을 찾을 수 없습니다":                          "주문 *을 찾을 수 없습니다",
		"ไม่พบคำสั่งซื้อ8000ในระบบ":                   "ไม่พบคำสั่งซื้อ*ในระบบ",
		"ไม่พบคำสั่งซื้อ๘๐๐๐":                         "ไม่พบคำสั่งซื้อ*",
		"注文８０００、８００１は無効":                              "注文*は無効",
		"ऑर्डर 8000 नहीं मिला":                        "ऑर्डर * नहीं मिला",
		"调用Redis失败key为cart_81，耗时35ms":                 "调用Redis失败key为*，耗时*",
		"支付网关返回 401":                                  "支付网关返回 401",
		"支付网关返回503":                                   "支付网关返回503",
		"调用失败HTTP503请重试":                              "调用失败HTTP503请重试",
		"查询返回500条记录":                                  "查询返回*条记录",
		"订单503不存在":                                    "订单*不存在",
		"微信接口失败，错误码：40001":                            "微信接口失败，错误码：40001",
		"決済APIが502を返しました":                             "決済APIが502を返しました",
		"商品コード4001は無効です":                              "商品コード*は無効です",
		"결제 실패, 오류 코드 E1002":                          "결제 실패, 오류 코드 E1002",
		"字段“收货地址”不能为空":                                "字段“收货地址”不能为空",
		"「email」は必須です":                                "「email」は必須です",
		"商品「赤い椅子」は在庫切れです":                             "商品*は在庫切れです",
		"用户[张三]余额不足":                                  "用户*余额不足",
		"用户'bob'不存在":                                  "用户*不存在",
		"用户alice不存在":                                  "用户*不存在",
		"用户ID不能为空":                                    "用户ID不能为空",
		"用户张三不存在":                                     "用户*不存在",
		"未知的门店：朝阳店":                                   "未知的门店：*",
		"状态不能从“已取消”变为“已发货”":                           "状态不能从“已取消”变为“已发货”",
		"用户余额不足":                                      "用户余额不足",
		"用户不存在：欧阳娜":                                   "用户不存在：*",
		"田中太郎様の住所がありません":                              "*様の住所がありません",
		"お客様の住所がありません":                                "お客様の住所がありません",
		"김민수님의 잔액이 부족합니다":                             "*님의 잔액이 부족합니다",
		"사용자 정보가 없습니다":                                "사용자 정보가 없습니다",
		"用户许可已过期":                                     "用户许可已过期",
		"用户 张三 不存在":                                   "用户 * 不存在",
		"用户openid不存在":                                 "用户openid不存在",
		"商品spu不存在":                                    "商品spu不存在",
		"请求https://pay.example/v1/orders/81失败：超时":     "请求https://pay.example/v1/orders/*失败：超时",
		"打开/data/报表.csv失败":                            "打开/data/*失败",
		"发送到ann@example.com失败":                        "发送到*失败",
		"导入失败：第3行缺少金额；第9行缺少金额":                        "导入失败：第*行缺少金额",
		"导入：" + strings.Repeat("一行数据", 900) + "：磁盘已满": "导入 … 磁盘已满",
	} {
		assert.Equal(t, want, letter.CauseOf(text))
	}
}

func TestCauseOfNodesAndPythonsErrors(t *testing.T) {
	for _, text := range []string{
		"TypeError: Cannot read properties of undefined (reading 'customerId')",
		"TypeError: Cannot read properties of undefined (reading 'postcode')",
		"Error: Cannot find module 'uuid'",
		"Runtime.ImportModuleError: Unable to import module 'app': No module named 'boto3'",
		"No module named 'requests'",
		"KeyError: 'email'",
		"NameError: name 'total' is not defined",
		"AttributeError: 'NoneType' object has no attribute 'get'",
	} {
		assert.Equal(t, text, letter.CauseOf(text))
	}
}

func TestALongErrorKeepsBothEnds(t *testing.T) {
	f := letter.NewFailure("import: "+strings.Repeat("é row ", 900)+": disk full", "", "")
	assert.LessOrEqual(t, len(f.Error), 4096)
	assert.Regexp(t, `^import: é row .*cut from 6319 bytes.* row : disk full$`, f.Error)
	assert.Regexp(t, `^import: .*disk full$`, f.Brief().Error)
	assert.Equal(t, "import … disk full", f.ToCause())
}

func TestTheMiddleOfALongCauseCounts(t *testing.T) {
	filler := strings.Repeat("and so on ", 30)
	assert.NotEqual(t, letter.CauseOf(filler+"read "+filler), letter.CauseOf(filler+"write "+filler))
}

func FuzzCauseOf(f *testing.F) {
	for _, seed := range []string{"", `{"a":"\\`, "a://", "x '", "map[", "[::1]:80->", "(a)=(", "… [cut from ", "\xff /", "arn:aws", "用户[", "“", "/订单1号", "회원 김민수님"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cause := letter.CauseOf(text)
		require.True(t, utf8.ValidString(cause))
		require.NotContains(t, cause, "\n")
		require.LessOrEqual(t, utf8.RuneCountInString(cause), 276)
		require.Equal(t, cause, letter.NewFailure(text, "", "").ToCause())
	})
}
