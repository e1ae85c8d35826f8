package plan

import (
	"maps"
	"slices"
)

const (
	// spillExpireDays exceeds the 42 days that a message can spend in a source queue, a retry queue and a
	// DLQ.
	spillExpireDays = 45
	never           = "never"
)

// storageClass is an S3 class whose objects can be read without a restore.
type storageClass struct {
	// rank orders the classes. S3 moves objects only to a class of higher rank.
	rank int
	// minimumDays is the minimum storage duration that S3 bills for.
	minimumDays int
}

var storageClasses = map[string]storageClass{
	"STANDARD_IA":         {rank: 1, minimumDays: 30},
	"INTELLIGENT_TIERING": {rank: 2},
	"ONEZONE_IA":          {rank: 3, minimumDays: 30},
	"GLACIER_IR":          {rank: 3, minimumDays: 90},
}

func readArchive(s section, retain bool) Archive {
	a := Archive{Versioned: s["versioned"].boolean(retain), SpillExpireDays: spillExpireDays}
	var last *Transition
	for _, item := range s["transitions"].items() {
		if t, ok := readTransition(item, last); ok {
			a.Transitions = append(a.Transitions, t)
			last = &t
		}
	}
	if expiry := s["expire_after"]; expiry.isSet() && expiry.node.Value != never {
		a.ExpireDays = expiry.days(0)
		checkMinimumDays(expiry, a.ExpireDays, last)
	}
	return a
}

func readTransition(f *field, last *Transition) (t Transition, ok bool) {
	s := f.section("after", "class")
	t = Transition{
		AfterDays: s["after"].require("the letters' age, such as 30d").days(0),
		Class:     readClass(s["class"].require("a storage class such as STANDARD_IA")),
	}
	if last != nil && valid(s["class"]) && storageClasses[t.Class].rank <= storageClasses[last.Class].rank {
		s["class"].refuse("S3 cannot move objects from %s to %s; the order is STANDARD_IA, INTELLIGENT_TIERING, then ONEZONE_IA or GLACIER_IR",
			last.Class, t.Class)
	}
	checkMinimumDays(s["after"], t.AfterDays, last)
	return t, valid(f)
}

func readClass(f *field) string {
	if f.isSet() && slices.Contains([]string{"GLACIER", "DEEP_ARCHIVE"}, f.node.Value) {
		f.refuse("letters in %s cannot be searched or replayed without a restore; use GLACIER_IR", f.node.Value)
		return ""
	}
	return oneOf(f, "", slices.Sorted(maps.Keys(storageClasses))...)
}

// checkMinimumDays refuses a transition or expiry that comes before the previous class's minimum
// duration.
func checkMinimumDays(f *field, days int, last *Transition) {
	if last == nil || !valid(f) {
		return
	}
	if stay := max(1, storageClasses[last.Class].minimumDays); days < last.AfterDays+stay {
		f.refuse("must be at least %dd, as letters move to %s after %dd and must stay there %dd",
			last.AfterDays+stay, last.Class, last.AfterDays, stay)
	}
}
