package mask

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// enough is the total weight at which a run of words is masked.
const enough = 8

// These words are so common in errors and keys that they say nothing about a person. Words that are also names, such as
// "will" and "long", are left out.
const (
	commonSpaced = `a about access account active address after again all already amount an and any api app are as at attempt available
		bad balance be because been before body business but by call can cancel cancelled cannot card charge check city client closed code com
		connect connection could count country create created credit currency customer data database date debit declined default delete deleted
		deliver delivery denied did do does down edu email empty error event example exist exists expected expired fail failed failure false field file
		for format found from get go got gov handler has have home host http https id if in info input internal into invalid invoice io is it item
		items key left limit line list mail main message missing mobile more must my name net new nil no none not note null number of off ok on
		one only open or order orders org other out paid payment pending phone please price product read record refund refused rejected request
		required response retry road send sent server service set shipping should sms state status stock street success system tenant test text
		than that the this time timeout to too total true try type unknown up update user valid value was we when with work write www you your`
	commonUnspaced = `不存在 订单 用户 客户 错误 失败 成功 无效 格式 地址 手机 电话 支付 超时 无法 不能 没有 库存 数据 请求 系统 服务 商品 配送 发货 取消 状态 信息
		訂單 用戶 錯誤 失敗 注文 在庫 住所 顧客 エラー ユーザー ありません ません ください です ます 주문 오류 실패 사용자 고객 없습니다 니다`
)

// In these scripts nothing marks where a word ends, so each character counts as a word. Korean is included because,
// although it has spaces, it attaches particles directly to a name.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

var (
	commonWords = func() map[string]bool {
		set := map[string]bool{}
		for w := range strings.FieldsSeq(commonSpaced + " " + commonUnspaced) {
			set[w] = true
		}
		return set
	}()
	unspacedWords = strings.Fields(commonUnspaced)
	escape        = regexp.MustCompile(`^(?:\\u[0-9a-fA-F]{4}|\\[nrt]|%[0-9A-F]{2})`)
	// groupedNumber matches seven or more digits with optional separators, as in a phone or card number.
	groupedNumber = regexp.MustCompile(`\d(?:[ ()-]{0,2}\d){6,}`)
)

// word is one word of a text. Masked values are matched word by word.
type word struct {
	text, lower string
	start       int
}

// wordsOf splits text into words. It skips each redact.Mark, so that masking twice changes nothing.
func wordsOf(text string) (words []word) {
	for start := 0; start < len(text); {
		size, isWord := firstWord(text[start:])
		if w := text[start : start+size]; isWord {
			words = append(words, word{w, strings.ToLower(w), start})
		}
		start += size
	}
	return words
}

// firstWord returns the size of the first token in text, and whether that token is a word. An escape such as \n or %20
// is a word by itself. A word of letters ends at a digit, or where a capital follows a lower-case letter.
func firstWord(text string) (size int, isWord bool) {
	first, size := utf8.DecodeRuneInString(text)
	skip := func(from int, in func(rune) bool) int { return len(text) - len(strings.TrimLeftFunc(text[from:], in)) }
	switch {
	case strings.HasPrefix(text, redact.Mark):
		return len(redact.Mark), false
	case first == '\\' || first == '%':
		n := len(escape.FindString(text[:min(len(text), len(`\u0000`))]))
		return max(n, size), n > 0
	case isUnspaced(first):
		if i := slices.IndexFunc(unspacedWords, func(w string) bool { return strings.HasPrefix(text, w) }); i >= 0 {
			size = len(unspacedWords[i])
		}
		return size, true
	case unicode.IsNumber(first):
		return skip(0, unicode.IsNumber), true
	case unicode.IsLetter(first):
		return skip(skip(0, unicode.IsUpper), func(r rune) bool {
			return (unicode.IsLetter(r) || unicode.IsMark(r)) && !unicode.IsUpper(r) && !isUnspaced(r)
		}), true
	default:
		return size, false
	}
}

func isUnspaced(r rune) bool {
	return r >= utf8.RuneSelf && (r == 'ー' || unicode.In(r, unspacedScripts...))
}

func countUnspaced(text string) (n int) {
	for _, r := range text {
		if isUnspaced(r) {
			n++
		}
	}
	return n
}

func (w word) end() int { return w.start + len(w.text) }

// isCommon reports whether w is one of the common words, or a single ASCII letter or digit.
func (w word) isCommon() bool { return len(w.text) == 1 || commonWords[w.lower] }

// weight rates how much w reveals about the value that it is from. If the value is prose, most words weigh less.
func (w word) weight(prose bool) int {
	const ordinary = 3
	first, _ := utf8.DecodeRuneInString(w.text)
	length := utf8.RuneCountInString(w.text)
	switch {
	case w.isCommon() || first == '%' || (first == '\\' && length == 2):
		return ordinary
	case unicode.IsNumber(first): // short numbers weigh little, as a status code may match part of a phone number
		return min(length*length/2, enough)
	case first == '\\' || unicode.In(first, unicode.Han, unicode.Hangul): // such a character is a whole syllable
		if prose {
			return ordinary - 1
		}
		return enough / 2
	case isUnspaced(first): // such a character is only one sound
		if prose {
			return 1
		}
		return ordinary
	case unicode.IsUpper(first) || (length > 2 && !prose):
		return enough
	default:
		return ordinary
	}
}
