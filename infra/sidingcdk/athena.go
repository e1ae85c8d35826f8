package sidingcdk

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsathena"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsglue"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// Query results contain message bodies, so they are kept in the archive bucket and expire soon.
	queryResultsPrefix = "query-results/"
	queryResultDays    = 7
	// firstDate is earlier than any letter.
	firstDate = "2026-12-01"
)

// letterColumns are the fields of a letter, except consumer, which is a partition key. Times are
// strings, as Athena's JSON reader does not parse RFC 3339.
var letterColumns = [][2]string{
	{"version", "int"},
	{"id", "string"},
	{"replay", "int"},
	{"reason", "string"},
	{"error", "string"},
	{"error_type", "string"},
	{"error_code", "string"},
	{"stack", "string"},
	{"cause", "string"},
	{"cause_id", "string"},
	{"once_key", "string"},
	{"failed_at", "string"},
	{"attempts", "int"},
	{"history", "array<struct<attempt:int,outcome:string,started_at:string,duration_ms:bigint,request_id:string," +
		"error:string,error_type:string,error_code:string,stack:string,cause:string,once_key:string>>"},
	{"function", "struct<name:string,version:string,build:string,request_id:string>"},
	{"message", "struct<id:string,body:string,body_base64:string,tombstone:boolean,key:string,key_base64:string," +
		"attributes:array<struct<name:string,type:string,value:string,value_base64:string>>,trace_header:string," +
		"origin:struct<source:string,arn:string,sent_at:string,sqs:map<string,string>,copy_of:string," +
		"kafka:struct<bootstrap_servers:string,topic:string,partition:int,offset:bigint,timestamp:bigint," +
		"timestamp_type:string,empty_key:boolean,extra:string>," +
		"rabbitmq:struct<queue:string,virtual_host:string,redelivered:boolean,properties:string," +
		"death:struct<queue:string,exchange:string,routing_keys:array<string>,count:bigint,reason:string>>," +
		"stream:struct<shard:string,sequence:string,part:int>," +
		"dead_letter:struct<consumer:string,id:string,reason:string,error:string,cause:string,cause_id:string,attempts:int,failed_at:string>>>"},
	{"message_lost", "string"},
}

// Each query file starts with a one-line comment that describes it. The query selects from a table that latest.sql defines.
var (
	//go:embed queries/*.sql
	queries embed.FS
	//go:embed latest.sql
	latest string
)

// addAthena creates the Glue table, workgroup and saved queries for the archive. They are free until a
// query runs.
func (s *Stage) addAthena() {
	scope := constructs.NewConstruct(s.Construct, new("Athena"))
	name := settings.StackName(s.plan.Stage)
	databaseName := strings.ReplaceAll(name, "-", "_")
	database := awsglue.NewCfnDatabase(scope, new("Database"), &awsglue.CfnDatabaseProps{
		CatalogId:     s.Stack.Account(),
		DatabaseInput: &awsglue.CfnDatabase_DatabaseInputProperty{Name: &databaseName},
	})
	awsglue.NewCfnTable(scope, new("Letters"), &awsglue.CfnTableProps{
		CatalogId:    s.Stack.Account(),
		DatabaseName: &databaseName,
		TableInput:   s.lettersTable(),
	}).Node().AddDependency(database)

	encryption := &awsathena.CfnWorkGroup_EncryptionConfigurationProperty{EncryptionOption: new("SSE_S3")}
	if s.key != nil {
		encryption.EncryptionOption, encryption.KmsKey = new("SSE_KMS"), &s.plan.KMSKeyARN
	}
	workgroup := awsathena.NewCfnWorkGroup(scope, new("Workgroup"), &awsathena.CfnWorkGroupProps{
		Name: &name,
		// Athena otherwise refuses to delete a workgroup that has been used.
		RecursiveDeleteOption: new(true),
		WorkGroupConfiguration: &awsathena.CfnWorkGroup_WorkGroupConfigurationProperty{
			EnforceWorkGroupConfiguration: new(true),
			ResultConfiguration: &awsathena.CfnWorkGroup_ResultConfigurationProperty{
				OutputLocation:          s.Bucket.S3UrlForObject(new(queryResultsPrefix)),
				EncryptionConfiguration: encryption,
			},
		},
	})

	files, _ := fs.ReadDir(queries, "queries") // they are in the binary
	for _, file := range files {
		text, _ := queries.ReadFile("queries/" + file.Name())
		comment, query, _ := strings.Cut(string(text), "\n")
		title := strings.TrimSuffix(file.Name(), ".sql")
		awsathena.NewCfnNamedQuery(scope, new("Query-"+title), &awsathena.CfnNamedQueryProps{
			Name:        &title,
			Description: new(strings.TrimPrefix(comment, "-- ")),
			Database:    &databaseName,
			WorkGroup:   &name,
			QueryString: new(comment + "\n" + latest + query),
		}).Node().AddDependency(workgroup)
	}
}

// lettersTable returns the table's definition. It uses partition projection, so no crawler is needed.
func (s *Stage) lettersTable() *awsglue.CfnTable_TableInputProperty {
	columns := func(all ...[2]string) *[]any {
		var made []any
		for _, c := range all {
			made = append(made, &awsglue.CfnTable_ColumnProperty{Name: &c[0], Type: &c[1]})
		}
		return &made
	}
	return &awsglue.CfnTable_TableInputProperty{
		Name:          new("letters"),
		TableType:     new("EXTERNAL_TABLE"),
		PartitionKeys: columns([2]string{"consumer", "string"}, [2]string{"date", "string"}),
		Parameters: map[string]any{
			"classification":                "json",
			"projection.enabled":            "true",
			"projection.consumer.type":      "enum",
			"projection.consumer.values":    strings.Join(s.plan.ConsumerNames(), ","),
			"projection.date.type":          "date",
			"projection.date.format":        "yyyy-MM-dd",
			"projection.date.range":         firstDate + ",NOW",
			"projection.date.interval":      "1",
			"projection.date.interval.unit": "DAYS",
			"storage.location.template":     s.Bucket.S3UrlForObject(new(settings.LettersPrefixOf("${consumer}") + "date=${date}/")),
		},
		StorageDescriptor: &awsglue.CfnTable_StorageDescriptorProperty{
			Location:     s.Bucket.S3UrlForObject(new(settings.LettersPrefix)),
			Columns:      columns(letterColumns...),
			InputFormat:  new("org.apache.hadoop.mapred.TextInputFormat"),
			OutputFormat: new("org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"),
			SerdeInfo: &awsglue.CfnTable_SerdeInfoProperty{
				SerializationLibrary: new("org.openx.data.jsonserde.JsonSerDe"),
				// Otherwise the keys of message.origin.sqs would lose their capitals.
				Parameters: map[string]any{"case.insensitive": "false"},
			},
		},
	}
}
