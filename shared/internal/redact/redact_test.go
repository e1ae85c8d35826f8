package redact

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// examples have each secret between « and ».
var examples = []string{
	"card «4111111111111111» was declined", "«4111 1111 1111 1111» 12/29", "2027 «5555-5555-5555-4444».", "amex «3782 822463 10005»",
	`{"pan":«378282246310005»}`, "pan«4111111111111111»x", `"a\n«4111111111111111»"`, "q=card%20«4111111111111111»", "card_«6011111111111117»",
	"Authorization: Bearer «secret»", "map[Authorization:[Basic «dXNlcjpwdw==»]]", "sent bearer «sk_live_4eC39».", "token «eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln» expired",
	"«AKIAIOSFODNN7EXAMPLE»/20270101", "key «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY» is wrong", "aws_secret_access_key = «abc/123»",
	`{SecretAccessKey:«abc» SessionToken:«x+y=»}`, `{\"password\":\"«a b»\"}`, `{"password": "«a\"b»"}`, "?X-Amz-Security-Token=«a%2Fb»&X-Amz-Signature=«0f»",
	"dial postgres://app:«hunter2»@db:5432/shop?by=a@b", `parse "amqps://app:«p@ss:w»@mq/"`, "redis://:«a/b#c»@cache", "https://u:«1234»@h", "app:«pw»@tcp(db:3306)/shop",
	"host=db password=«hunter» user=app",

	`Get "https://maps.example/v1?q=x&key=«FAKEKEY0001»": EOF`, "GET /v1?api_key=«abc»: 401", "/v1?page=2&token=«abc»", "api_key=«abc» token=«abc»",
	"/cb?code=«4/0Ab»&zipcode=10115", "/v1?ak=«abc»&appid=«abc»&x=«Zm9vYmFyMTIzNDU2Nzg5MA==»", `{"url":"/v1?a=1\u0026key=«abc»\u0026b=2"}`, "/v1?a=1&amp;sig=«a%2Fb»",
	"?X-Amz-Credential=«AKIAIOSFODNN7EXAMPLE%2F2027»&X-Amz-Expires=900&X-Amz-Signature=«0f»", "?Expires=1798782792&Signature=«a~b_»&Key-Pair-Id=K2",
	"?sv=2022-11-02&se=2027-01-02T10%3A15%3A00Z&sig=«a%3D»", "?X-Goog-Signature=«0f»", "/cb#access_token=«abc»", "/v1?password=«пароль»&a=1",
	"X-Api-Key: «FAKEKEY0001»", "map[Accept:[*/*] X-Api-Key:[«abc»]]", `{"X-Auth-Token":["«abc»"]}`, "{Token:«abc» ID:7}", "invalid API key: «FAKEKEY0001».",
	`{"token": "«abc»", "apiKey":"«a b»", "app_secret":"«abc»", "key":"orders/7.json"}`, `{'api_key': '«abc»'}`, `{\"token\": \"«abc»\"}`,
	"Authorization: Token «9944b09199c6»", "Authorization: «9944b09199c6»", `{"Authorization":"Bearer «abc»"}`, "Cookie: «sid=abc; theme=dark»; then it failed",
	`http.Header{"X-Api-Key":[]string{"«abc»"}}`, `{"Password":[]string{"«a b»"}}`, `{"api_key"=>"«abc»"}`, `'password' => '«a b»'`,
	`"{\"Message\":\"{\\\"token\\\":\\\"«abc»\\\"}\"}"`, `bad token: "«FAKEKEY0001»"`, "X-Api-Key: «FAKEfake0001FAKEfake»: status 401",
	"map[Authorization:[Splunk «FAKEfake0001FAKEfake»]]", "Authorization: Zoho-oauthtoken «1000.FAKEfake0001FAKEfake»", "Authorization: «FAKEfake0001FAKEfake» was refused",
	"Incorrect API key «sk-proj-FAKEfake0001FAKEfake».", "used «AIzaFAKEfake0001FAKEfake»", "https://«FAKEfake0001FAKEfake»@git.example/a",
	`Post "https://hooks.slack.com/services/«T0/B0/abc»": EOF`, "https://api.telegram.org/bot«1:abc/sendMessage»: 401",

	"卡号«4111111111111111»无效", "カード«4111 1111 1111 1111»は無効", "카드«4111-1111-1111-1111»는", "บัตร«4111111111111111»หมดอายุ",
	"卡号«４１１１１１１１１１１１１１１１»无效", "カード«４１１１　１１１１　１１１１　１１１１»　は無効", "密钥«AKIAIOSFODNN7EXAMPLE»无效", "请求头Bearer «abc123»已过期",
	"令牌«eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln»已过期", "连接postgres://app:«密码1»@db失败", "请求/v1?key=«abc»失败，请重试", "token=«abc»已过期",
	"密码：«hunter2»，请重试", "password=«口令1»。", "密钥：«FAKEKEY0001»无效", "パスワード：「«ひみつ»」", "비밀번호: «hunter2»", "APIキー：«FAKEKEY0001»は無効",

	"fetch token: oauth2: cannot fetch", "refresh token: invalid_grant", "get secret: AccessDeniedException: no", `unexpected token: "}"`, "token: 401 Unauthorized",
	`Post "https://id.example/token": dial tcp`, "get token: https://id.example/v1: EOF", "authorization: token expired",
	"get secret: InvalidS3ObjectException: no", "get secret: arn:aws:ssm:us-east-1:123456789012:parameter: denied", "card authorization: DECLINED", "refresh token: UNAUTHENTICATED", "authorization: Order 8812 is closed", "read cookie: not present", "key=orders/7.json", "task-0123456789abcdef0123",
	"/v1?q=x&page=2&order=8812&since=2027-01-02T10:15:00Z&fields=name,address,phone&city=%E5%8C%97%E4%BA%AC%E5%B8%82%E6%9C%9D%E9%98%B3",
	"密码：不能为空", "password错误: 用户7", "令牌：已过期", "订单９４１１１１１１１１１１１１１１１１１１",
	"card 4111111111111112", "at 1798782792000000005 and 20270101055312", "order 94111111111111111111", "ratio 0.4111111111111111",
	"41111111-1111-1111-1111-111111111111", "main.f(0x4111111111111111)", "hash ab4111111111111111cd", "da39a3ee5e6b4b0d3255bfef95601890afd80709",
	"bearer token is missing", `Bearer realm="api"`, "basic 2-step plan", "password: must be longer", "ASIA is a region",
	"https://api:8443/users/a@b.example", "http://[::1]:80/a@b", "https://h/a:b@c", "ssh://git@host:22", "DescribeReservedInstancesOfferingsOutput",
}

func TestExamples(t *testing.T) {
	for _, example := range examples {
		want := example
		for strings.Contains(want, "«") {
			want = want[:strings.Index(want, "«")] + Mark + want[strings.Index(want, "»")+len("»"):]
		}
		assert.Equal(t, want, Secrets(plain(example)))
		assert.Equal(t, want, Secrets(want), "masking twice")
	}
}

func plain(example string) string { return strings.NewReplacer("«", "", "»", "").Replace(example) }

// randomCard computes the check digit by table, so that it does not share passesLuhn's faults.
func randomCard(r *rand.Rand) string {
	digits := []string{"4", "51", "2221", "6011", "62", "3530"}[r.IntN(6)]
	for len(digits) < 15 {
		digits += fmt.Sprint(r.IntN(10))
	}
	sum := 0
	for i, c := range digits {
		sum += int([]string{"0246813579", "0123456789"}[i%2][c-'0'] - '0')
	}
	digits += fmt.Sprint((10 - sum%10) % 10)
	return strings.Join([]string{digits[:4], digits[4:8], digits[8:12], digits[12:]}, []string{"", " ", "-"}[r.IntN(3)])
}

func randomBase64(r *rand.Rand) string {
	data := make([]byte, 30)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return base64.StdEncoding.EncodeToString(data)
}

func TestSecretsAreMaskedAndIDsAreKept(t *testing.T) {
	const rounds = 5000
	r, missed := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		around := []string{"%s", "charge %s: declined", `{"a":"%s"}`, "é%sé", "(%s)", `x\t%s`, "n=%s&m=1"}[r.IntN(7)]
		require.Equal(t, fmt.Sprintf(around, Mark), Secrets(fmt.Sprintf(around, randomCard(r))))
		secret := randomBase64(r)
		for _, form := range []string{"Bearer %s", "AWS_SECRET_ACCESS_KEY=%s", "amqp://u:x%s@h"} {
			require.NotContains(t, Secrets(fmt.Sprintf(around, fmt.Sprintf(form, secret))), secret[10:30])
		}
		if Secrets(secret) != Mark {
			missed++
		}

		at := time.Unix(r.Int64N(2e9), r.Int64N(1e9)).UTC()
		uuid := fmt.Sprintf("%08d-%04d-%04d-%04d-%012d", r.IntN(1e8), r.IntN(1e4), r.IntN(1e4), r.IntN(1e4), r.Int64N(1e12))
		for _, id := range []any{at.Add(1e18).UnixMilli() % 2e12, 1e18 + at.UnixNano()%1e18, at.Format("20060102150405"), at.Format(time.RFC3339Nano), uuid} {
			text := fmt.Sprintf(around, fmt.Sprint(id))
			require.Equal(t, text, Secrets(text))
		}
	}
	assert.Less(t, missed, rounds/25, "secret keys with no name before them")
}

// repeated are texts on which a finder might read far ahead from each of many places.
var repeated = []string{"://a:b", "eyJ-", "eyJ_", "4111 ", "1", "a1", "x4111111111111111", "bearer ", "bearer:", ":", ": ", `password="`, "password: a ", "A/", "%20",
	"?1=", "?a=1=", "a=", "sk-", "cookie:", "cookie:a", "authorization:", "authorization:\"", "token：", "token：「", "authorization:A ", "password：", "密码：密", "password=x，", "４", "４ "}

func BenchmarkSecrets(b *testing.B) {
	for _, unit := range repeated {
		for _, size := range []int{4 << 10, 1 << 20} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Secrets(text)
				}
			})
		}
	}
}

func FuzzSecrets(f *testing.F) {
	for _, text := range append(examples, repeated...) {
		f.Add(plain(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		masked := Secrets(text)
		require.True(t, utf8.ValidString(masked) || !utf8.ValidString(text))
		// What is not masked is the text's own, in order.
		rest := text
		for kept := range strings.SplitSeq(masked, Mark) {
			_, after, found := strings.Cut(rest, kept)
			require.True(t, found, masked)
			rest = after
		}
		require.True(t, strings.HasSuffix(Secrets(text+"\n\ncard 4242424242424242"), Mark), "no text hides a card after it")
	})
}
