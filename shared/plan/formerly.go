package plan

// maxFormerNames keeps a consumer's manifest small.
const maxFormerNames = 10

var editCodeFormat = newFormat(`edit-[0-9a-f]{8}`, "the code that cdk synth gave when it refused the edit, such as edit-1a2b3c4d")

// readFormerNames reads each consumer's earlier names.
// No two consumers may claim the same name, because a letter with that name must be replayed to exactly one of them.
func (l *linker) readFormerNames() {
	owners := map[string]string{}
	for _, d := range l.drafts {
		f := d.fields["formerly"]
		items := f.items()
		if len(items) > maxFormerNames {
			f.refuse("has %d entries, and a consumer takes at most %d", len(items), maxFormerNames)
			continue
		}
		for _, item := range items {
			switch name := item.text(nameFormat); {
			case !valid(item):
			case isInvalidName(name):
				item.refuse("is longer than a consumer's name can be")
			case l.draftOf(name) != nil:
				item.refuse("%s is still a consumer of this stage; list it here when you remove it", quote(name))
			case owners[name] != "":
				item.refuse("%s is already a former name of %s", quote(name), quote(owners[name]))
			default:
				owners[name], d.Formerly = d.Name, append(d.Formerly, name)
			}
		}
	}
}
