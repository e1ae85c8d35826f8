package plan

import (
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/settings"
)

const defaultMemoryMB = 256

// Lambda's limits.
const minMemoryMB, maxMemoryMB = 128, 10240

var (
	// A handler is a folder, or an import path that starts with a host. Neither can be mistaken for a flag by go build.
	handlerFormat   = newFormat(`\.|(?:\.{0,2}|\w[\w-]*(?:\.[\w-]+)+)/\PC*`, "the handler's main package, such as ./functions/orders")
	variableFormat  = newFormat(`[A-Za-z]\w+`, "two or more letters, digits and underscores, starting with a letter")
	actionFormat    = newFormat(`[a-zA-Z0-9-]+:[\w*?]+`, "an IAM action such as dynamodb:PutItem")
	attributeFormat = newFormat(`[\w.-]{1,255}`, "an attribute's name: letters, digits, dots, hyphens and underscores")
	bucketFormat    = newFormat(`[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]`, "a bucket's name, such as shop-payloads")
	resourceFormat  = newFormat(`\*|arn:(?:[^:\s]*:){4}\PC+`, `an ARN or "*"`)
)

// lambdaVariables are set by Lambda, which refuses a function that sets one.
var lambdaVariables = []string{
	"AWS_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
	"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_EXECUTION_ENV",
	"AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "AWS_LAMBDA_FUNCTION_NAME", "AWS_LAMBDA_FUNCTION_VERSION",
	"AWS_LAMBDA_INITIALIZATION_TYPE", "AWS_LAMBDA_LOG_GROUP_NAME", "AWS_LAMBDA_LOG_STREAM_NAME",
	"AWS_LAMBDA_MAX_CONCURRENCY", "AWS_LAMBDA_RUNTIME_API",
	"LAMBDA_RUNTIME_DIR", "LAMBDA_TASK_ROOT", "_HANDLER", "_X_AMZN_TRACE_ID",
}

func (d *draft) readFunction() {
	d.Function.MemoryMB = d.fields["memory"].integer(defaultMemoryMB, minMemoryMB, maxMemoryMB)
	d.Function.Environment = readEnvironment(d.fields["environment"])
	d.Function.VPC, d.endpoints = d.plan.readVPC(d.fields["vpc"], d.queue == nil)
	if d.useOwnFunction != nil {
		d.useOwnFunction()
	} else {
		d.Function.Package = readHandler(d.fields["handler"])
		d.readTable()
		d.readHandlerSecrets()
		d.readPayloadBuckets()
		d.readGlueSchemas()
	}
	for _, item := range d.fields["grants"].items() {
		s := item.section("actions", "resources")
		d.Function.Grants = append(d.Function.Grants, Grant{
			Actions:   s["actions"].texts(actionFormat),
			Resources: s["resources"].texts(resourceFormat),
		})
	}
}

func (d *draft) readTable() {
	f := d.fields["table"]
	if !f.isSet() {
		return
	}
	s := f.section("partition_key", "sort_key", "ttl_attribute")
	d.Table = &Table{
		Name:         d.Function.Name + "-table",
		PartitionKey: s["partition_key"].require("the attribute that identifies an item, such as id").text(attributeFormat),
		SortKey:      s["sort_key"].text(attributeFormat),
		TTLAttribute: s["ttl_attribute"].text(attributeFormat),
	}
	switch t := d.Table; {
	case !valid(f):
	case t.SortKey == t.PartitionKey:
		s["sort_key"].refuse("must differ from partition_key")
	case t.TTLAttribute == t.PartitionKey || (t.SortKey != "" && t.TTLAttribute == t.SortKey):
		s["ttl_attribute"].refuse("cannot be a key, as it holds a number and the keys are strings")
	}
}

func (d *draft) readPayloadBuckets() {
	if f := d.fields["payload_buckets"]; f.isSet() {
		d.Function.PayloadBuckets = union(nil, f.texts(bucketFormat))
	}
}

func (d *draft) readGlueSchemas() {
	d.Function.GlueSchemas = d.fields["glue_schemas"].boolean(false)
	if d.Function.GlueSchemas && d.endpoints != nil {
		d.endpoints.addInterfaces(d.Function.VPC.SubnetIDs, "glue")
	}
}

func readHandler(f *field) string {
	pkg := f.require(handlerFormat.want).text(handlerFormat)
	if strings.HasSuffix(pkg, ".go") || strings.Contains(pkg, "...") {
		f.refuse("must be the folder of one main package, not %s", quote(pkg))
	}
	return pkg
}

func readEnvironment(f *field) map[string]string {
	var env map[string]string
	for _, entry := range f.entries() {
		switch {
		case strings.HasPrefix(entry.name, settings.EnvPrefix):
			entry.refuse("names that start with %s are Siding's own", settings.EnvPrefix)
		case slices.Contains(lambdaVariables, entry.name):
			entry.refuse("is set by Lambda, which does not let a function change it")
		case !variableFormat.pattern().MatchString(entry.name):
			entry.refuse("a variable's name must be %s", variableFormat.want)
		}
		value, _ := entry.rawText("a single value (put JSON in quotes)")
		if strings.ContainsRune(value, 0) {
			entry.refuse("holds a NUL character, which no environment can")
		}
		if env == nil {
			env = map[string]string{}
		}
		env[entry.name] = value
	}
	return env
}
