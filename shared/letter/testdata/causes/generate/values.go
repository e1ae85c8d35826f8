package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

func pick(from ...string) string { return from[random.IntN(len(from))] }

func chars(alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(b)
}

const (
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
	base62 = upper + "abcdefghijklmnopqrstuvwxyz" + digits
	hex    = digits + "abcdef"
)

var placeholder = regexp.MustCompile(`<<\w+>>`)

// fill replaces each <<kind>> with a random value of that kind.
func fill(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(kind string) string {
		name := pick("alice", "bob", "chen", "dmitri", "eve", "farah", "gus", "hana")
		switch strings.Trim(kind, "<>") {
		case "n":
			return fmt.Sprint(1 + random.IntN(90000))
		case "small":
			return fmt.Sprint(1 + random.IntN(12))
		case "uuid":
			return chars(hex, 8) + "-" + chars(hex, 4) + "-4" + chars(hex, 3) + "-" + chars(hex, 4) + "-" + chars(hex, 12)
		case "hex":
			return chars(hex, 16)
		case "id":
			return chars(base62, 14)
		case "caps":
			return chars(upper+digits, 16)
		case "base64":
			return chars(base62+"+/", 75) + "="
		case "name":
			return name
		case "zhname":
			return pick("张伟", "王芳", "李秀英", "刘洋", "陈静", "杨建国", "赵敏", "周杰", "吴晓东", "高翔", "孙丽", "欧阳雪")
		case "zhitem":
			return pick("红色", "大号", "儿童", "折叠") + pick("椅子", "台灯", "保温杯")
		case "janame":
			return pick("田中", "佐藤", "鈴木", "高橋") + pick("太郎", "花子", "健", "さくら")
		case "jaitem":
			return pick("赤い", "大型", "子供用") + pick("椅子", "ランプ", "水筒")
		case "koname":
			return pick("김", "이", "박", "최") + pick("민수", "서연", "지훈", "하은")
		case "koitem":
			return pick("빨간", "대형", "어린이") + " " + pick("의자", "램프", "물병")
		case "phone":
			return "13" + chars(digits, 9)
		case "email":
			return name + "@" + pick("example.com", "mail.example.org")
		case "words":
			return pick("red", "large", "café", "spare") + " " + pick("chair", "lamp", "table top")
		case "slug":
			return pick("red", "large", "blue", "spare") + "-" + pick("chair", "lamp", "desk")
		case "ip":
			return fmt.Sprintf("10.0.%d.%d", random.IntN(255), 1+random.IntN(250))
		case "port":
			return fmt.Sprint(32768 + random.IntN(28000))
		case "money":
			return fmt.Sprintf("%.2f", random.Float64()*900)
		case "duration":
			return (time.Duration(random.IntN(90000)) * time.Millisecond).String()
		case "time":
			return time.Unix(1790000000+random.Int64N(2e7), 0).UTC().Format(time.RFC3339)
		case "date":
			return time.Unix(1790000000+random.Int64N(2e7), 0).UTC().Format(time.RFC1123)
		case "rows":
			return strings.Repeat("a row of "+name+"'s report, ", 260+random.IntN(40))
		}
		panic(kind)
	})
}

// texts makes a cause of each line.
func texts(templates string) {
	for line := range strings.Lines(strings.TrimSpace(templates)) {
		cause(func() error { return errors.New(fill(strings.TrimSpace(line))) })
	}
}

func wrap(template string, err error) error { return fmt.Errorf("%s: %w", fill(template), err) }
