package mask

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shownWith returns an error as it is shown for a letter whose masked field has the value.
func shownWith(t testing.TB, value, errorText string) string {
	body, err := json.Marshal(map[string]string{"name": value})
	require.NoError(t, err)
	stored := letterWith(string(body), "")
	stored.Error, stored.Message.Key = errorText, errorText
	l, _ := Letter(stored, names)
	require.Equal(t, l.Error, l.Message.Key)
	return strings.ReplaceAll(l.Error, "[masked]", "█")
}

func TestAValueIsMaskedWhereItTouchesOtherText(t *testing.T) {
	for _, c := range [][3]string{
		{"13812345678", "手机号13812345678格式错误", "手机号█格式错误"},
		{"13812345678", "tel+8613812345678x and 138-1234-5678", "tel+█x and █"},
		{"+86 138 1234 5678", "手机号13812345678格式错误", "手机号█格式错误"},
		{"张三", "用户张三不存在", "用户█不存在"},
		{"王", "用户王不存在", "用户█不存在"},
		{"张三", `{"name":"\u5f20\u4e09"} at /?q=%E5%BC%A0%E4%B8%89`, `{"name":"█"} at /?q=█`},
		{"北京市朝阳区建国路88号", "地址北京市朝阳区建国路88号无法配送", "地址█无法配送"},
		{"北京市朝阳区建国路88号", "朝阳区不支持配送，请联系市场部", "█不支持配送，请联系市场部"},
		{"山田 太郎", "山田様の注文がありません", "█様の注文がありません"},
		{"ヤマダ タロウ", "ユーザーヤマダは無効です", "ユーザー█は無効です"},
		{"김민수", "김민수님을 찾을 수 없습니다", "█님을 찾을 수 없습니다"},
		{"สมชาย ใจดี", "ไม่พบลูกค้าสมชายในระบบ", "ไม่พบลูกค้า█นระบบ"},
		{"Zoë Quill", "用户Quill不存在", "用户█不存在"},
		{"Zoë Quill", "customerQuill, quill7, userquill", "customer█, █7, █"},
		{"zq@post.example", "邮箱zq@post.example无效", "邮箱█无效"},
		{"Li Na", "no user LI", "no user █"},
		{"Ирина Петрова", "клиент ПЕТРОВА не найден", "клиент █ не найден"},
		{"राहुल शर्मा", "ग्राहक राहुल नहीं मिला", "ग्राहक █ नहीं मिला"},
		{"A+", "no blood of type A+", "no blood of type █+"},
		{"42", "age 42 is under 421", "age █ is under 421"},
		{"4111 1111 1111 1234", "card ending 1234", "card ending █"},
	} {
		assert.Equal(t, c[2], shownWith(t, c[0], c[1]), c[0])
	}
}

func TestACommonWordGarblesNothing(t *testing.T) {
	const note = "Please leave the order at the door if the customer is not in"
	for _, c := range [][3]string{
		{note, "the order is not valid: warehouse door 4 is shut", ""},
		{note, "order-17", ""},
		{note, `bad note "please leave the order at the"`, `bad note "█"`},
		{"17 Order Street", "order-17", ""},
		{"ada@example.com", "dial api.example.com: refused for ada", "dial api.example.com: refused for █"},
		{"503-555-0100", "status 503", ""},
		{"1", "attempt 1 of customer-1", ""},
		{"failed", "the payment failed", ""},
		{"failed", `cannot ship an order that is "failed": status=failed`, `cannot ship an order that is "█": status=█`},
		{"email", `{"email":"x","via":"email"}`, `{"email":"x","via":"█"}`},
		{"order", "order", "█"},
		{"订单请尽快发货", "订单8000不存在", ""},
		{"订单请尽快发货", "备注订单请尽快发货过长", "备注█过长"},
	} {
		want := c[2]
		if want == "" {
			want = c[1]
		}
		assert.Equal(t, want, shownWith(t, c[0], c[1]), c[0])
	}
}

func FuzzAQuotedValueIsMasked(f *testing.F) {
	f.Add("Zoë Quill")
	f.Add("北京市88号")
	f.Add("not found")
	f.Fuzz(func(t *testing.T, value string) {
		if utf8.ValidString(value) && len(wordsOf(value)) > 0 {
			assert.Contains(t, shownWith(t, value, "「"+value+"」"), "█")
		}
	})
}
