package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const minCardDigits, maxCardDigits = 13, 19

// cardRange is a range of numbers that a card network issues.
type cardRange struct {
	// first and last are the lowest and highest first four digits.
	first, last string
	lengths     []int
}

// cardRanges are used to tell card numbers from ids. The Luhn check is not enough, because one id in ten passes it. The ranges
// exclude Unix times and dates, which start with 0, 1 or 20.
var cardRanges = []cardRange{
	{"2200", "2204", []int{16, 17, 18, 19}}, // Mir
	{"2221", "2720", []int{16}},             // Mastercard
	{"3000", "3059", []int{14, 16}},         // Diners Club
	{"3400", "3499", []int{15}},             // American Express
	{"3528", "3589", []int{16, 17, 18, 19}}, // JCB
	{"3600", "3699", []int{14, 16}},         // Diners Club
	{"3700", "3799", []int{15}},             // American Express
	{"3800", "3999", []int{14, 16}},         // Diners Club
	{"4000", "4999", []int{13, 16, 19}},     // Visa
	{"5000", "6999", []int{16, 17, 18, 19}}, // Mastercard, Maestro, Discover, UnionPay, RuPay
	{"8100", "8299", []int{16}},             // UnionPay, RuPay
}

// cardNumber finds the first card number that starts in a word.
func cardNumber(text string, word span) span {
	// A hash, an address in a stack and the decimals of a number are not cards.
	if isHash(text[word.start:word.end]) || (word.start >= 2 && text[word.start-1] == '.' && isDigit(text[word.start-2])) {
		return span{}
	}
	for i := word.start; i < word.end; i++ {
		digits := lengthOf(text[i:], isDigit)
		if isCard(text[i : i+digits]) {
			return span{i, i + digits}
		}
		if digits == 4 {
			if n := groupedCardLength(text[i:]); n > 0 {
				return span{i, i + n}
			}
		}
		i += digits
	}
	return span{}
}

// wideCardNumber finds a card number in the full-width digits of Chinese and Japanese keyboards.
func wideCardNumber(text string, at span) span {
	if first, _ := utf8.DecodeRuneInString(text[at.start:]); !isWideDigit(first) {
		return span{}
	}
	if before, _ := utf8.DecodeLastRuneInString(text[:at.start]); isWideDigit(before) {
		return span{}
	}
	var narrow []byte
	ends := []int{at.start} // ends[n] is the offset in text after the first n characters of narrow
	for i, r := range text[at.start:] {
		if len(narrow) > 2*maxCardDigits || !isWideDigit(r) && !strings.ContainsRune(" 　-－ー", r) {
			break
		}
		c := byte('-')
		if isWideDigit(r) {
			c = byte(r - '０' + '0')
		}
		narrow, ends = append(narrow, c), append(ends, at.start+i+utf8.RuneLen(r))
	}
	digits := string(narrow)
	return span{at.start, ends[cardNumber(digits, span{0, lengthOf(digits, isDigit)}).end]}
}

func isWideDigit(r rune) bool { return '０' <= r && r <= '９' }

func isHash(word string) bool {
	const longest = 128 // SHA-512
	digits := strings.TrimPrefix(word, "0x")
	return len(digits) <= longest && lengthOf(word, isDigit) < len(word) && lengthOf(digits, isHex) == len(digits)
}

// groupedCardLength looks at the start of text for a card number written in groups, such as 4-4-4-4 or 4-6-5. It returns the
// length of the longest such number, or 0. A date or a security code may follow the number.
func groupedCardLength(text string) (length int) {
	const maxGroup = 6
	digits := text[:4]
	for i := 4; len(digits) < maxCardDigits && i < len(text) && (text[i] == ' ' || text[i] == '-'); {
		group := text[i+1 : min(i+2+maxGroup, len(text))]
		group = group[:lengthOf(group, isAlphanumeric)]
		if group == "" || len(group) > maxGroup || lengthOf(group, isDigit) < len(group) {
			break
		}
		if digits, i = digits+group, i+1+len(group); isCard(digits) {
			length = i
		}
		if len(group) < 4 {
			break
		}
	}
	return length
}

func isCard(digits string) bool {
	return len(digits) >= minCardDigits && slices.ContainsFunc(cardRanges, func(r cardRange) bool {
		return r.first <= digits[:4] && digits[:4] <= r.last && slices.Contains(r.lengths, len(digits))
	}) && passesLuhn(digits)
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		n := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += n/10 + n%10
	}
	return sum%10 == 0
}
