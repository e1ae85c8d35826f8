package cli

import (
	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/protobody"
)

// protobufFlags say how to decode Protobuf bodies.
type protobufFlags struct {
	descriptors string
	types       []string
}

func (p *protobufFlags) addTo(verb *cobra.Command) {
	verb.Flags().StringVar(&p.descriptors, "descriptors", "", "decode Protobuf bodies with the descriptor set in `FILE`")
	verb.Flags().StringArrayVar(&p.types, "type", nil, "the full `NAME` of their message type, or CONSUMER=NAME; may be repeated")
}

const maxDescriptorBytes = 64 << 20

func (a *app) loadTypes(p protobufFlags) (protobody.Types, error) {
	switch {
	case p.descriptors == "" && len(p.types) == 0:
		return protobody.Types{}, nil
	case p.descriptors == "" || len(p.types) == 0:
		return protobody.Types{}, usagef("--descriptors and --type go together")
	}
	set, err := a.readInput(p.descriptors, maxDescriptorBytes, "a descriptor set's")
	if err != nil {
		return protobody.Types{}, err
	}
	return protobody.Load(set, p.types)
}
