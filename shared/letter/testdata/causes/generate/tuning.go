package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-playground/validator/v10"
	"github.com/jackc/pgx/v5/pgconn"
)

// providerError leaves its status out of its text.
type providerError struct{ StatusCode int }

func (providerError) Error() string { return "the provider refused the request" }

func address(port int) net.Addr { return &net.TCPAddr{IP: net.ParseIP(fill("<<ip>>")), Port: port} }

func tuning() {
	family = "network"
	for _, host := range []string{"psp.example.com", "tax.example.com"} {
		url := "https://" + host + "/v1/charges/<<id>>?user=<<name>>"
		cause(func() error {
			return post(url, &net.OpError{Op: "dial", Net: "tcp", Addr: address(443), Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)})
		})
		cause(func() error {
			return post(url, &net.OpError{Op: "read", Net: "tcp", Source: address(32768 + random.IntN(20000)), Addr: address(443), Err: os.NewSyscallError("read", syscall.ECONNRESET)})
		})
		cause(func() error {
			return &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Name: host, Server: fill("<<ip>>:53"), Err: "no such host"}}
		})
	}
	for _, port := range []int{5432, 6379} {
		cause(func() error {
			return &net.OpError{Op: "dial", Net: "tcp", Addr: address(port), Err: os.ErrDeadlineExceeded}
		})
	}

	family = "s3"
	denied := "User: arn:aws:sts::123456789012:assumed-role/orders/<<hex>> is not authorized to perform: %s on resource: arn:aws:s3:::b/<<name>>"
	for _, r := range []struct {
		status     int
		code, text string
	}{
		{404, "NoSuchKey", "The specified key does not exist."}, {404, "NoSuchBucket", "The specified bucket does not exist"},
		{503, "SlowDown", "Please reduce your request rate."},
		{403, "AccessDenied", fmt.Sprintf(denied, "s3:GetObject")}, {403, "AccessDenied", fmt.Sprintf(denied, "kms:Decrypt")},
	} {
		client := s3.NewFromConfig(awsConfig(r.status, "<Error><Code>"+r.code+"</Code><Message>"+r.text+"</Message></Error>"))
		cause(func() error {
			return wrap("read invoices/<<name>>/<<uuid>>.pdf", second(client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: new("b"), Key: new("k")})))
		})
		cause(func() error {
			return second(client.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: new("b"), Key: new("k")}))
		})
	}

	family = "pgx"
	for _, e := range [][2]string{
		{"23505", `duplicate key value violates unique constraint "orders_pkey"`},
		{"23505", `duplicate key value violates unique constraint "users_email_key"`},
		{"23502", `null value in column "line1" of relation "addresses" violates not-null constraint`},
		{"23502", `null value in column "line2" of relation "addresses" violates not-null constraint`},
		{"22P02", `invalid input syntax for type uuid: "<<words>>"`}, {"40P01", "deadlock detected"},
		{"42P01", `relation "refunds" does not exist`}, {"42P01", `relation "payouts" does not exist`},
	} {
		cause(func() error {
			return wrap("save order <<uuid>>", &pgconn.PgError{Severity: "ERROR", Code: e[0], Message: fill(e[1])})
		})
	}

	type item struct {
		SKU string `validate:"required"`
		Qty int    `validate:"gte=1"`
	}
	type Order struct {
		Email string `validate:"required,email"`
		Total int
		Items []item `validate:"dive"`
	}
	family = "json"
	for _, body := range []string{`{"Total":"<<name>>"}`, `{"Total":<<money>>}`, `{"Email":<<n>>}`, `{"Items":[{"Qty":"x"}]}`, `{"Total":<<n>>`, `<<slug>>`} {
		cause(func() error { return json.Unmarshal([]byte(fill(body)), new(Order)) })
	}
	family = "validator"
	validate := validator.New()
	cause(func() error { return validate.Struct(Order{}) })
	cause(func() error { return validate.Struct(Order{Email: fill("<<name>>")}) })
	for _, bad := range []item{{Qty: 1}, {SKU: "a"}} {
		cause(func() error {
			order := Order{Email: fill("<<email>>")}
			for range 1 + random.IntN(3) {
				order.Items = append(order.Items, item{"a", 1}, bad)
			}
			return validate.Struct(order)
		})
	}

	family = "payments"
	for _, status := range []int{401, 503} {
		cause(func() error { return wrap("charge <<uuid>>", providerError{status}) })
	}
	texts(`
psp: status 503
psp: status 401
psp: status 429
decline code "insufficient_funds"
decline code "stolen_card"
order "<<id>>": the card was declined
psp said {"error":{"code":"card_declined","message":"<<words>> was declined","request_id":"req_<<id>>"}}
psp said {"error":{"code":"expired_card","message":"<<words>> was declined","request_id":"req_<<id>>"}}
no such customer cus_<<id>>
user <<name>> not found
refund of <<money>> exceeds the charge of <<money>>
coupon code "<<caps>>" expired at <<time>>
POST https://psp.example.com/v1/refunds/<<id>>: 502 Bad Gateway
POST https://psp.example.com/v1/refunds/<<id>>: 409 Conflict
capture failed order=<<n>> user=<<name>> reason=expired
capture failed order=<<n>> user=<<name>> reason=voided
mail to <<email>> bounced after <<duration>>
import <<n>>: <<rows>>: disk full
import <<n>>: <<rows>>: connection lost`)
}
