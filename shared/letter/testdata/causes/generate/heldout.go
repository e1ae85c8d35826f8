package main

import (
	"context"
	"encoding/base64"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func heldOut() {
	family = "http"
	plain, secure := (*httptest.Server).Start, (*httptest.Server).StartTLS
	cause(func() error { return get(secure, &http.Client{}, http.NotFound) })
	cause(func() error {
		return get(plain, &http.Client{}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	})
	cause(func() error {
		return get(plain, &http.Client{}, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) })
	})
	cause(func() error { return post("https://crm.example.com/contacts/<<email>>", context.DeadlineExceeded) })

	family = "dynamodb-sqs"
	for _, e := range [][2]string{
		{"ConditionalCheckFailedException", "The conditional request failed"}, {"ResourceNotFoundException", "Requested resource not found"},
		{"ProvisionedThroughputExceededException", "The level of configured provisioned throughput for the table was exceeded."},
		{"ValidationException", "Value <<words>> is not valid"},
		{"AccessDeniedException", "User: <<caps>> is not authorized to perform: kms:Decrypt on resource: <<uuid>>"},
		{"AccessDeniedException", "User: <<caps>> is not authorized to perform: kms:GenerateDataKey on resource: <<uuid>>"},
	} {
		config := awsConfig(400, `{"__type":"com.amazonaws#`+e[0]+`","message":"`+e[1]+`"}`)
		cause(func() error {
			return wrap("cart <<hex>>", second(dynamodb.NewFromConfig(config).Scan(context.Background(), &dynamodb.ScanInput{TableName: new("carts")})))
		})
		cause(func() error {
			return fmt.Errorf("notify: %v", second(sqs.NewFromConfig(config).SendMessage(context.Background(), &sqs.SendMessageInput{QueueUrl: new("q"), MessageBody: new("b")})))
		})
	}

	family = "pq"
	for _, e := range [][2]string{
		{"23503", `insert or update on table "lines" violates foreign key constraint "lines_order_fk"`},
		{"23503", `insert or update on table "lines" violates foreign key constraint "lines_sku_fk"`},
		{"23514", `new row for relation "stock" violates check constraint "stock_positive"`},
		{"22001", "value too long for type character varying(64)"}, {"40001", "could not serialize access due to concurrent update"},
		{"42703", `column "vat" does not exist`}, {"42703", `column "iban" does not exist`}, {"22008", `date/time field value out of range: "<<time>>"`},
	} {
		cause(func() error { return wrap("line <<small>>", &pq.Error{Code: pqerror.Code(e[0]), Message: fill(e[1])}) })
	}

	family = "mysql"
	for _, e := range []struct {
		number      uint16
		state, text string
	}{
		{1062, "23000", "Duplicate entry '<<email>>' for key 'users.email'"}, {1062, "23000", "Duplicate entry '<<n>>' for key 'users.PRIMARY'"},
		{1406, "22001", "Data too long for column 'name' at row <<small>>"}, {1406, "22001", "Data too long for column 'city' at row <<small>>"},
		{1213, "40001", "Deadlock found when trying to get lock; try restarting transaction"},
		{1146, "42S02", "Table 'shop.carts' doesn't exist"}, {1366, "HY000", "Incorrect integer value: '<<words>>' for column 'qty' at row 1"},
		{1452, "23000", "Cannot add or update a child row: a foreign key constraint fails (`shop`.`lines`, CONSTRAINT `fk_order` FOREIGN KEY (`order_id`) REFERENCES `orders` (`id`))"},
		{1452, "23000", "Cannot add or update a child row: a foreign key constraint fails (`shop`.`lines`, CONSTRAINT `fk_sku` FOREIGN KEY (`sku`) REFERENCES `skus` (`id`))"},
	} {
		cause(func() error {
			return &mysql.MySQLError{Number: e.number, SQLState: [5]byte([]byte(e.state)), Message: fill(e.text)}
		})
	}

	family = "grpc"
	for _, e := range []struct {
		code codes.Code
		text string
	}{
		{codes.Unavailable, `connection error: desc = "transport: Error while dialing: dial tcp <<ip>>:50051: connect: connection refused"`},
		{codes.Unavailable, "no healthy upstream"}, {codes.DeadlineExceeded, "context deadline exceeded"},
		{codes.NotFound, "product <<slug>> not found"}, {codes.NotFound, "projects/shop/topics/<<uuid>> was deleted"},
		{codes.PermissionDenied, "caller <<email>> may not do this"}, {codes.Unauthenticated, "caller <<email>> may not do this"},
		{codes.ResourceExhausted, "grpc: received message larger than max (<<n>> vs. 4096)"},
	} {
		cause(func() error { return wrap("reserve <<caps>>", status.Error(e.code, fill(e.text))) })
	}

	family = "parsers"
	cause(func() error { return second(strconv.Atoi(fill("<<words>>"))) })
	cause(func() error { return second(strconv.ParseInt(fill("9<<n>>99"), 10, 8)) })
	cause(func() error { return second(time.Parse(time.RFC3339, fill("<<date>>"))) })
	cause(func() error { return second(base64.StdEncoding.DecodeString(fill("<<n>>!"))) })
	cause(func() error {
		return second(csv.NewReader(strings.NewReader("a,b\n" + strings.Repeat("1,2\n", random.IntN(9)) + "3\n")).ReadAll())
	})
	cause(func() error {
		return xml.Unmarshal([]byte(strings.Repeat("\n", random.IntN(9))+"<a><b></a>"), new(any))
	})
	cause(func() error { return second(os.Open(fill("testdata/missing/<<name>>/<<slug>>.csv"))) })

	family = "logistics"
	texts(`
carrier answered 500 for shipment <<caps>>
carrier answered 403 for shipment <<caps>>
shipment <<n>> cannot go from "packed" to "delivered"
shipment <<n>> cannot go from "cancelled" to "shipped"
only <<small>> of "<<words>>" left in stock
tenant <<name>> is suspended
the label expired on <<date>>
missing required field "postcode"
missing required field "country"
unknown event type "parcel.lost"
unknown event type "parcel.returned"
sms: {"code": 21211, "message": "The number +44<<n>> is not valid", "status": 400}
sms: {"code": 21610, "message": "The number +44<<n>> has unsubscribed", "status": 400}
550 5.1.1 <<email>>: recipient rejected
lock shipment:<<uuid>> is held by worker-<<hex>>
version conflict: have <<small>>, want <<small>>
cannot route {ID:<<n>> Name:<<name>> Note:<<words>>}
MOVED <<n>> <<ip>>:6379
customs refused it (E1042), reference <<id>>
customs refused it (E2077), reference <<id>>`)
}
