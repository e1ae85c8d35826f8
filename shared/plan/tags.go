package plan

import "strings"

// maxTags is AWS's limit of 50 on a resource, less some for those that CDK adds.
const maxTags = 45

// These are the characters that every service of a stage takes in a tag.
var (
	tagKeyFormat   = newFormat(`[\pL\pN _.:/=+@-]{1,128}`, "up to 128 letters, digits, spaces and any of _.:/=+@-")
	tagValueFormat = newFormat(`[\pL\pN _.:/=+@-]{1,256}`, "up to 256 letters, digits, spaces and any of _.:/=+@-")
)

// readTags reads tags for resources that also have the inherited ones.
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
