package plan

import (
	"slices"
	"strings"
)

// maxLayers is Lambda's limit for one function.
const maxLayers = 5

var layerFormat = newFormat(`arn:`+partitionPattern+`:lambda:`+regionPattern+`:\d{12}:layer:[\w-]{1,140}:\d+`,
	"the ARN of a layer with its version (arn:aws:lambda:REGION:ACCOUNT:layer:NAME:VERSION)")

// instrumentation holds the tracing and layer settings. A stage can set them for all its functions, and so can each consumer.
type instrumentation struct {
	tracing bool
	layers  []string
}

// readInstrumentation reads tracing and layers. The tracing setting replaces the inherited one. Layers add to the inherited ones.
func readInstrumentation(s section, p *Plan, inherited instrumentation) instrumentation {
	in := instrumentation{tracing: s["tracing"].boolean(inherited.tracing), layers: slices.Clone(inherited.layers)}
	unversioned := func(arn string) string { return arn[:strings.LastIndexByte(arn, ':')] }
	for _, item := range s["layers"].items() {
		switch arn := p.readARN(item, layerFormat); {
		case !valid(item):
		case slices.ContainsFunc(in.layers, func(other string) bool { return unversioned(other) == unversioned(arn) }):
			item.refuse("is a layer that the function already has, and Lambda takes one version of each")
		case len(in.layers) == maxLayers:
			s["layers"].refuse("gives a function more than the %d layers that Lambda allows, counting the stage's", maxLayers)
			return in
		default:
			in.layers = append(in.layers, arn)
		}
	}
	return in
}

func (in instrumentation) applyTo(f *Function) { f.Tracing, f.Layers = in.tracing, in.layers }
