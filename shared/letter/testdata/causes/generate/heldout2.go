package main

import (
	"compress/gzip"
	"context"
	"crypto/x509"
	"database/sql"
	"encoding/json"
	"io"
	"net/mail"
	"net/netip"
	"net/textproto"
	"net/url"
	"strings"
	"text/template"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-playground/validator/v10"
)

func secondHeldOut() {
	family = "standard-library"
	cause(func() error { return second(url.Parse(fill("http://shop.example.com/<<name>>/%zz<<n>>"))) })
	cause(func() error { return second(mail.ParseAddress(fill("<<name>>"))) })
	cause(func() error { return second(netip.ParseAddr(fill("<<name>>"))) })
	cause(func() error { return second(time.ParseDuration(fill("<<words>>"))) })
	cause(func() error { return second(time.LoadLocation(fill("Mars/<<name>>"))) })
	cause(func() error {
		return wrap("unpack <<slug>>.gz", second(gzip.NewReader(strings.NewReader(fill("<<uuid>>")))))
	})
	cause(func() error { return wrap("load account <<n>>", sql.ErrNoRows) })
	cause(func() error { return wrap("load account <<n>>", sql.ErrTxDone) })
	cause(func() error { return new(sql.NullInt64).Scan(fill("<<words>>")) })
	for _, field := range []string{"Name", "Total"} {
		cause(func() error {
			return template.Must(template.New("receipt").Parse("{{."+field+"}}")).Execute(io.Discard, struct{}{})
		})
		cause(func() error {
			decoder := json.NewDecoder(strings.NewReader(fill(`{"` + field + `":<<n>>}`)))
			decoder.DisallowUnknownFields()
			return decoder.Decode(&struct{}{})
		})
	}
	for _, code := range []int{421, 554} {
		cause(func() error {
			return wrap("send to <<email>>", &textproto.Error{Code: code, Msg: fill("not accepted, id <<hex>>")})
		})
	}

	family = "certificates"
	for _, host := range []string{"sso.example.com", "cdn.example.com"} {
		cause(func() error {
			return post("https://"+host+"/<<uuid>>", x509.CertificateInvalidError{Reason: x509.Expired, Detail: fill("current time <<time>> is after 2026-01-01T00:00:00Z")})
		})
		cause(func() error {
			return post("https://"+host+"/<<uuid>>", x509.HostnameError{Host: host, Certificate: &x509.Certificate{DNSNames: []string{"example.org"}}})
		})
	}

	family = "aws-transport"
	for _, status := range []int{403, 404, 500} {
		client := s3.NewFromConfig(awsConfig(status, ""))
		cause(func() error {
			return second(client.HeadObject(context.Background(), &s3.HeadObjectInput{Bucket: new("b"), Key: new(fill("<<slug>>"))}))
		})
	}

	family = "validator-maps"
	type Profile struct {
		Age  int               `validate:"max=120"`
		Tags map[string]string `validate:"dive,max=3"`
	}
	cause(func() error { return validator.New().Struct(Profile{Age: 200 + random.IntN(9)}) })
	cause(func() error {
		return validator.New().Struct(Profile{Tags: map[string]string{fill("<<name>>"): "too long"}})
	})
	cause(func() error { return validator.New().Var(fill("<<name>>"), "uuid4") })
	cause(func() error { return validator.New().Var(fill("<<name>>"), "e164") })

	family = "identity"
	texts(`
oauth2: "invalid_grant" "Token has been expired or revoked."
oauth2: "invalid_client" "Client authentication failed."
token is expired by <<duration>>
token has invalid claims: missing claim "aud"
token has invalid claims: missing claim "sub"
account '<<name>>' is locked until <<date>>
no member with email <<email>> in organization <<uuid>>
session <<base64>> has ended
directory sync for "<<words>>" returned HTTP 502
directory sync for "<<words>>" returned HTTP 401
googleapi: Error 403: Quota exceeded for <<email>>, rateLimitExceeded
googleapi: Error 404: Resource Not Found: <<id>>, notFound`)

	family = "media"
	texts(`
transcode uploads/<<uuid>>/<<slug>>.mp4: exit status 1
transcode uploads/<<uuid>>/<<slug>>.mp4: exit status 137
image is <<n>>x<<n>>, over the limit of 8000x8000
unsupported content type image/heic
unsupported content type application/zip
checksum mismatch: got <<hex>>, want <<hex>>
search: [400 Bad Request] {"error":{"type":"mapper_parsing_exception","reason":"failed to parse document with id '<<id>>'"},"status":400}
search: [429 Too Many Requests] {"error":{"type":"circuit_breaking_exception","reason":"data would be [<<n>>/<<money>>mb]"},"status":429}
chat: {"ok":false,"error":"channel_not_found"}
chat: {"ok":false,"error":"not_in_channel"}
E11000 duplicate key error collection: media.assets index: slug_1 dup key: { slug: "<<slug>>" }
E11000 duplicate key error collection: media.assets index: hash_1 dup key: { hash: "<<hex>>" }
nats: no responders available for request (after <<small>> tries in <<duration>>)
thumbnail <<small>>/<<small>> of asset <<caps>> timed out`)
}
