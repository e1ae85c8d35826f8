package plan

import "strings"

// maxTags is AWS's limit of 50 tags on a resource, minus room for the tags that CDK adds.
const maxTags = 45

// These allow only the characters that all of a stage's AWS services accept in a tag.
var (
	tagKeyFormat   = newFormat(`[\pL\pN _.:/=+@-]{1,128}`, "up to 128 letters, digits, spaces and any of _.:/=+@-")
	tagValueFormat = newFormat(`[\pL\pN _.:/=+@-]{1,256}`, "up to 256 letters, digits, spaces and any of _.:/=+@-")
)

// readTags reads a set of tags. The inherited tags count towards the limit, but are not returned.
func readTags(f *field, inherited map[string]string) map[string]string {
	entries := f.entries()
	if len(entries) == 0 {
		return nil
	}
	tags, total := map[string]string{}, len(inherited)
	for _, entry := range entries {
		switch {
		case strings.HasPrefix(strings.ToLower(entry.name), "aws:"):
			entry.refuse("keys that start with aws: are AWS's own")
		case !tagKeyFormat.pattern().MatchString(entry.name):
			entry.refuse("a tag's key must be %s", tagKeyFormat.want)
		}
		if _, replaces := inherited[entry.name]; !replaces {
			total++
		}
		tags[entry.name] = entry.text(tagValueFormat)
	}
	if total > maxTags {
		f.refuse("gives a resource %d tags, counting the stage's, and the most is %d", total, maxTags)
	}
	return tags
}
