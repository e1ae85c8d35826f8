package where_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/where"
)

const order = `{"id":9007199254740993,"huge":123456789012345678901234567890,"total":120.5,"paid":false,"note":null,"type":"gift",
	"count":2,"customer":{"id":42,"name":"Zoë"},"items":[{"sku":"a"},{"sku":"b"}],"ship-to":"NL"}`

var conditions = map[string]bool{
	`customer.id == 42 && total > 100`:          true,
	`customer.id == "42"`:                       false,
	`customer.id == 42.0`:                       true,
	`customer.id in [1, 42]`:                    true,
	`id == 9007199254740993`:                    true,
	`id == 9007199254740992`:                    false,
	`id in [9007199254740992]`:                  false,
	`huge == 123456789012345678901234567890`:    true,
	`huge == 123456789012345678901234567891`:    false,
	`"ë" != "" and huge > 99999999999999999999`: true,
	`customer.name startsWith "Zo"`:             true,
	`lower(customer.name) matches "^z.ë$"`:      true,
	`items[-1].sku == "b"`:                      true,
	`any(items, .sku == "b")`:                   true,
	`all(items, .sku == "b")`:                   false,
	`len(items) == count`:                       true,
	`type == "gift"`:                            true,
	`body["ship-to"] == "NL"`:                   true,
	`not paid`:                                  true,
	`not note`:                                  true,
	`note == nil`:                               true,
	`"note" in body`:                            true,
	`"coupon" not in body`:                      true,
	`customer.id not in [1]`:                    true,
	`total * 2 == 241`:                          true,
	// What is missing, or of another type, is neither true nor false.
	`coupon == 1`:          false,
	`coupon != 1`:          false,
	`not (coupon == 1)`:    false,
	`items[2].sku != "a"`:  false,
	`not (type > 1)`:       false,
	`not total`:            false,
	`coupon == 1 || !paid`: true,
}

func holds(c *where.Condition, body string) bool {
	matches, _ := c.Matches(body)
	return matches
}

func TestAnUnquotedValueGetsAHint(t *testing.T) {
	for source, want := range map[string]string{
		`status == paid`: `"paid"`, `n > 1 && id != ord-123`: `"ord-123"`, `day == 2026-12-31`: `"2026-12-31"`, `country in [NL, BE]`: `"NL"`,
		`name startsWith Zo`: `"Zo"`, `note == null`: "nil",
		`a == "x == y"`: "", `a == -1.5 || b == true`: "", `a == len(b)`: "", `a != nil`: "", `a in ['x']`: "",
	} {
		c, err := where.Compile(source)
		require.NoError(t, err, source)
		assert.Contains(t, c.Hint(), want, source)
		assert.Equal(t, want == "", c.Hint() == "", source)
	}
	_, err := where.Compile(`email == zoe@shop.example`)
	assert.ErrorContains(t, err, `put it in quotes: "zoe@shop.example"`)
}

func TestConditions(t *testing.T) {
	for source, want := range conditions {
		c, err := where.Compile(source)
		if assert.NoError(t, err, source) {
			assert.Equal(t, want, holds(c, order), source)
		}
	}
}

func TestOnlyJSONBodiesMatch(t *testing.T) {
	c, err := where.Compile(`a != 2`)
	require.NoError(t, err)
	for body, want := range map[string]bool{
		`{"a":1}`: true, "{\"a\":1}\r\n": true, `{"a":1} x`: false, `{"a":1`: false, `[1]`: false, `null`: false, "\xff": false, ``: false,
	} {
		assert.Equal(t, want, holds(c, body), body)
	}
}

func TestWhatIsNoConditionIsRefused(t *testing.T) {
	for _, source := range []string{` `, `a = 1`, `a ==`, `order-123`, `42`, `"text"`, `exec("ls")`, `let a = 1; a == 1`, `a matches "("`} {
		_, err := where.Compile(source)
		assert.Error(t, err, source)
	}
}

func FuzzCondition(f *testing.F) {
	for source := range conditions {
		f.Add(source, order)
	}
	f.Fuzz(func(t *testing.T, source, body string) {
		c, err := where.Compile(source)
		if err != nil {
			return
		}
		matches := holds(c, body)
		if opposite, err := where.Compile("not (" + source + "\n)"); err == nil {
			assert.False(t, matches && holds(opposite, body), "it and its negation both hold")
		}
	})
}

func TestANegationMustHoldOfTheBodyAndOfItsWrappers(t *testing.T) {
	const body = `{"id":"o-1","coupon":"x","ship-to":"NL"}`
	wrappers := []string{`{"requestPayload":{}}`, `{"id":"e-1","detail-type":"placed"}`}
	for source, want := range map[string]bool{
		`id == "o-1"`: true, `id == "e-1"`: true, `id != "o-1"`: false, `id != "e-1"`: false, `id != "o-2"`: true, `id not in ["o-1"]`: false,
		`"coupon" not in body`: false, `"gift" not in body`: true, `body["ship-to"] != "BE"`: true,
		`body["detail-type"] == "placed" && body["ship-to"] == "NL"`: true,
	} {
		for source, want := range map[string]bool{source: want, "not (" + source + ")": !want} {
			c, err := where.Compile(source)
			require.NoError(t, err)
			matches, _ := c.Matches(body, wrappers...)
			assert.Equal(t, want, matches, source)
		}
	}
}
