package main

import (
	"archive/zip"
	"context"
	"crypto/aes"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func thirdHeldOut() {
	family = "system"
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EMFILE, syscall.EROFS} {
		cause(func() error {
			return &fs.PathError{Op: "write", Path: fill("/tmp/export-<<n>>/<<name>>.part"), Err: errno}
		})
	}
	for _, port := range []int{9092, 9200} {
		cause(func() error {
			return &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.ParseIP(fill("fd00::<<small>>")), Port: port}, Err: os.NewSyscallError("connect", syscall.EHOSTUNREACH)}
		})
	}
	cause(func() error { return wrap("open <<slug>>.zip", second(zip.NewReader(strings.NewReader("x"), 1))) })
	cause(func() error { return second(aes.NewCipher(make([]byte, 1+random.IntN(12)))) })
	cause(func() error { return second(regexp.Compile(fill("(<<words>>"))) })
	cause(func() error { return second(strconv.ParseBool(fill("<<name>>"))) })
	cause(func() error { return json.Unmarshal([]byte(fill(`"<<small>>/<<small>>/2026"`)), new(time.Time)) })
	cause(func() error { return second(http.NewRequest(fill("<<words>>"), "/", nil)) })

	family = "clients"
	cause(func() error { return second(pgconn.ParseConfig(fill("postgres://app:<<id>>@db.example.com:x/shop"))) })
	cause(func() error { return new(pgtype.UUID).Scan(fill("<<name>>")) })
	cause(func() error {
		return pgtype.NewMap().Scan(pgtype.Int8OID, pgtype.TextFormatCode, nil, new(int64))
	})
	client := dynamodb.NewFromConfig(awsConfig(200, "{}"))
	cause(func() error {
		return second(client.GetItem(context.Background(), &dynamodb.GetItemInput{TableName: new("t")}))
	})
	cause(func() error {
		return second(client.PutItem(context.Background(), &dynamodb.PutItemInput{TableName: new("t")}))
	})
	for _, code := range []codes.Code{codes.Aborted, codes.Internal} {
		cause(func() error {
			return errors.Join(wrap("debit <<uuid>>", status.Error(code, fill("transaction <<hex>> failed"))), errors.New(fill("rollback took <<duration>>")))
		})
	}

	family = "billing"
	texts(`
invoice INV-<<n>> was already paid on <<time>>
invoice INV-<<n>> has no lines
bank returned the transfer <<caps>> with reason code R01
bank returned the transfer <<caps>> with reason code R03
tax service: unexpected status code: 422, body: {"errors":[{"field":"zip","message":"is invalid"}],"trace":"<<hex>>"}
tax service: unexpected status code: 422, body: {"errors":[{"field":"state","message":"is invalid"}],"trace":"<<hex>>"}
ledger out of balance by -<<money>> EUR
plan "<<slug>>" cannot be downgraded before <<date>>
environment variable "TAX_API_KEY" is not set
environment variable "BANK_API_KEY" is not set
ORA-00001: unique constraint (BILLING.PK_INVOICE) violated
ORA-01400: cannot insert NULL into ("BILLING"."INVOICE"."TOTAL")
mssql: Violation of PRIMARY KEY constraint 'PK_Fees'. The duplicate key value is (<<n>>).
mssql: Violation of PRIMARY KEY constraint 'PK_Rates'. The duplicate key value is (<<n>>).`)

	family = "devices"
	texts(`
device <<hex>> sent a reading of <<money>> outside [0, 100]
firmware v<<small>>.<<small>>.<<small>> is too old
push to <<base64>> failed: BadDeviceToken
push to <<base64>> failed: Unregistered
jsonrpc error -32602 for call <<n>>
jsonrpc error -32000 for call <<n>>
Exception (404) Reason: "NOT_FOUND - no exchange 'telemetry' in vhost '/'"
Exception (404) Reason: "NOT_FOUND - no exchange 'alerts' in vhost '/'"
kafka: partition <<small>> offset <<n>>: NOT_LEADER_FOR_PARTITION
proto: cannot parse invalid wire-format data
yaml: line <<small>>: did not find expected key
gateway <<ip>> said <html><head><title>504 Gateway Time-out</title></head></html>
UNIQUE constraint failed: readings.device_id
UNIQUE constraint failed: readings.serial
batch <<uuid>>: <<small>> of <<n>> readings are older than <<duration>>`)
}
