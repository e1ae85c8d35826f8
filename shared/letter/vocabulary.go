package letter

import (
	"strings"
	"sync"
)

// These are the words by which a masker judges the value next to them, as keyOf spells them.
var (
	// codeKeys come before an error's code.
	codeKeys = wordSet(`code status statuscode httpstatus http http/1.1 sqlstate errno error errorcode errcode errortype
		declinecode reason reasoncode resultcode responsecode subcode exception state`)
	// dataCodes come before "code" or "name" when that is a message's data.
	dataCodes = wordSet(`coupon promo promotion discount voucher gift referral invite verification zip postal post area
		country product item tracking booking confirmation`)
	// schemaKeys stand next to the name of a part of the program or of its configuration.
	schemaKeys = wordSet(`column constraint relation table index schema database field fields property properties attribute
		parameter param argument header claim tag rule type kind event topic queue exchange bucket collection function method
		operation op action scope permission role template variable setting flag service provider enum extension step
		missing undefined required`)
	// proseKeys come before a nested error text.
	proseKeys = wordSet(`error err errors message msg errormessage errordescription desc description detail reason title cause`)
	// entities come before the id or the name of something that a message refers to.
	entities = wordSet(`user username customer account tenant merchant member employee order invoice product item sku slug
		coupon voucher cart booking shipment subscription session device document file key org organization project city`)
	// valueKeys come before a number that could be taken for an HTTP status.
	valueKeys = wordSet(`id amount total quantity count size length limit balance price value offset line row found`)
	idKeys    = wordSet(`requestid hostid traceid correlationid spanid`)
	// replyWords come before an HTTP status.
	replyWords = wordSet(`returned responded replied answered response received got with unexpected upstream`)
	// grammar are words that follow an entity and are not its name.
	grammar = wordSet(`is was has id name email address phone number status state total amount date type profile record data
		balance limit quantity price currency token key code service lookup item items line password role plan owner and or that`)
	httpStatuses = wordSet(`301 302 307 308 400 401 402 403 404 405 406 408 409 410 412 413 415 421 422 423 424 425 428 429
		431 450 451 452 500 501 502 503 504 507 520 521 522 523 524 529 535 550 552 553 554`)
	// calendar words are a part of a date when they stand by a number. They keep their capitals.
	calendar = wordSet(`Mon Tue Wed Thu Fri Sat Sun Monday Tuesday Wednesday Thursday Friday Saturday Sunday Jan Feb Mar Apr May Jun
		Jul Aug Sep Oct Nov Dec January February March April June July August September October November December`)
	fileTypes = wordSet(`json jsonl csv tsv xml txt pdf png jpg jpeg gif gz zip tar parquet avro xlsx docx mp4 tmp`)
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

// keyOf gives error_code, errorCode and Error-Code one spelling.
func keyOf(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
