package plan

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/settings"
)

// A parameter name that contains a slash must also start with a slash.
var parameterFormat = newFormat(`[\w.-]+|(?:/[\w.-]+)+`, "the name of an SSM parameter, such as /shop/api-key")

// Secret is a value that a handler reads from Secrets Manager or SSM while it runs.
type Secret struct {
	// Name is what the handler asks for.
	Name string
	settings.Secret
	// KMSKeyARN is the customer key that encrypts it, if any.
	KMSKeyARN string
	// Local stands in for the value on the local stack and in tests. It may be empty.
	Local string
}

// readHandlerSecrets reads a consumer's secrets.
// Its errors end up in build logs, so they never quote a value that could be a secret written in the wrong place.
func (d *draft) readHandlerSecrets() {
	f := d.fields["secrets"]
	if !isMappingOrEmpty(f, "names, each with an arn or a parameter") {
		return
	}
	for _, entry := range f.entries() {
		if !variableFormat.pattern().MatchString(entry.name) {
			entry.refuse("a secret's name must be %s", variableFormat.want)
		}
		if isMappingOrEmpty(entry, "an arn or a parameter, which says where the value is stored") {
			d.Function.Secrets = append(d.Function.Secrets, d.readHandlerSecret(entry))
		}
	}
}

func (d *draft) readHandlerSecret(f *field) Secret {
	s := f.section("arn", "parameter", "kms_key", "local")
	secret := Secret{Name: f.name, KMSKeyARN: d.plan.readARN(s["kms_key"], keyFormat)}
	if secret.Local, _ = s["local"].scalar("a single value (put JSON in quotes)"); strings.ContainsRune(secret.Local, 0) {
		s["local"].refuse("holds a NUL character, which no environment can")
	}
	service := "secretsmanager"
	switch arn, parameter := s["arn"], s["parameter"]; {
	case arn.isSet():
		parameter.forbid("the secret has an arn")
		if fitsUnquoted(arn, secretFormat) {
			secret.ARN = d.plan.readARN(arn, secretFormat)
		}
	case parameter.isSet():
		if service = "ssm"; fitsUnquoted(parameter, parameterFormat) {
			secret.Parameter = parameter.text(parameterFormat)
		}
	case valid(f):
		f.refuse("needs an arn, for Secrets Manager, or a parameter, for SSM")
	}
	if d.endpoints != nil {
		d.endpoints.addInterfaces(d.Function.VPC.SubnetIDs, service)
	}
	return secret
}

func isMappingOrEmpty(f *field, of string) bool {
	if f.is(yaml.ScalarNode) && !isNull(f.node) {
		f.refuse("must be a mapping with %s", of)
		return false
	}
	return true
}

// fitsUnquoted reports whether f matches the format. If not, it records a problem that does not quote the value.
func fitsUnquoted(f *field, as format) bool {
	if !as.pattern().MatchString(f.node.Value) {
		f.refuse("must be %s", as.want)
	}
	return valid(f)
}
