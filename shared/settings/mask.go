package settings

// Mask names the parts of a consumer's messages that the CLI and the console hide unless the operator asks to see them.
type Mask struct {
	// Fields are paths in a JSON body, such as "customer.email". If a path meets an array, it applies to every element. A *
	// stands for any one name.
	Fields     []string `json:"fields,omitempty"`
	Attributes []string `json:"attributes,omitempty"`
}

// IsZero reports whether nothing is masked.
func (m Mask) IsZero() bool { return len(m.Fields)+len(m.Attributes) == 0 }
