package sqs

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	attrDelay        = "DelaySeconds"
	attrMaxSize      = "MaximumMessageSize"
	attrRetention    = "MessageRetentionPeriod"
	attrWait         = "ReceiveMessageWaitTimeSeconds"
	attrVisibility   = "VisibilityTimeout"
	attrFIFO         = "FifoQueue"
	attrContentDedup = "ContentBasedDeduplication"
	attrDedupScope   = "DeduplicationScope"
	attrRedrive      = "RedrivePolicy"
	attrRedriveAllow = "RedriveAllowPolicy"
)

type limits struct{ least, most, initial int }

func (l limits) allow(n int) bool { return l.least <= n && n <= l.most }

var numberAttributes = map[string]limits{
	attrDelay:                      {0, 900, 0},
	attrMaxSize:                    {1024, maxMessageBytes, maxMessageBytes},
	attrRetention:                  {60, 14 * 86400, 4 * 86400},
	attrWait:                       {0, 20, 0},
	attrVisibility:                 {0, 12 * 3600, 30},
	"KmsDataKeyReusePeriodSeconds": {60, 86400, 300},
}

// fifoAttributes lists the allowed values of each FIFO attribute, the default first.
var fifoAttributes = map[string][]string{
	attrFIFO:              {"true"},
	attrContentDedup:      {"false", "true"},
	attrDedupScope:        {"queue", "messageGroup"},
	"FifoThroughputLimit": {"perQueue", "perMessageGroupId"},
}

var textAttributes = []string{"Policy", "KmsMasterKeyId", "SqsManagedSseEnabled", attrRedrive, attrRedriveAllow}

// config holds a queue's settable attributes, after validation.
type config struct {
	fifo       bool
	attributes map[string]string
	// dlq is the name of the redrive policy's target, if there is one.
	dlq         string
	maxReceives int
}

func defaultConfig(fifo bool) config {
	c := config{fifo: fifo, attributes: map[string]string{}}
	for name, l := range numberAttributes {
		c.attributes[name] = strconv.Itoa(l.initial)
	}
	if fifo {
		for name, values := range fifoAttributes {
			c.attributes[name] = values[0]
		}
	}
	return c
}

func (c config) number(name string) int {
	n, _ := strconv.Atoi(c.attributes[name]) // checked when it was set
	return n
}

// configure returns c with the changes, for the queue of the given name.
func (s *Server) configure(name string, c config, changes map[string]string) (config, *apiError) {
	c.attributes = maps.Clone(c.attributes)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if err := checkQueueAttribute(key, changes[key], c.fifo); err != nil {
			return c, err
		}
		c.attributes[key] = changes[key]
	}
	maps.DeleteFunc(c.attributes, func(_, value string) bool { return value == "" })
	policy, changed := changes[attrRedrive]
	if !changed {
		return c, nil
	}
	var err *apiError
	c.dlq, c.maxReceives, err = s.parseRedrive(name, c.fifo, policy)
	return c, err
}

func checkQueueAttribute(name, value string, fifo bool) *apiError {
	valid := true
	if l, ok := numberAttributes[name]; ok {
		n, err := strconv.Atoi(value)
		valid = err == nil && l.allow(n)
	} else if values, ok := fifoAttributes[name]; ok && fifo {
		valid = slices.Contains(values, value)
	} else if !slices.Contains(textAttributes, name) {
		return refuse(codeAttributeName, "Unknown Attribute %s.", name)
	} else if name == attrRedriveAllow {
		_, valid = parseAllowPolicy(value)
	}
	if !valid {
		return refuse(codeAttributeValue, "Invalid value for the parameter %s.", name)
	}
	return nil
}

func (s *Server) parseRedrive(source string, fifo bool, text string) (dlq string, maxReceives int, _ *apiError) {
	if text == "" {
		return "", 0, nil
	}
	invalid := func(reason string) (string, int, *apiError) {
		return "", 0, refuse(codeInvalidParameter, "Value %s for parameter RedrivePolicy is invalid. Reason: %s.", text, reason)
	}
	var policy struct {
		Target string      `json:"deadLetterTargetArn"`
		Count  json.Number `json:"maxReceiveCount"`
	}
	if json.Unmarshal([]byte(text), &policy) != nil {
		return invalid("Redrive policy is not a valid JSON map")
	}
	maxReceives, err := strconv.Atoi(policy.Count.String())
	if err != nil || maxReceives < 1 || maxReceives > 1000 {
		return invalid("maxReceiveCount must be from 1 to 1000")
	}
	dlq, isARN := strings.CutPrefix(policy.Target, ARN(""))
	target := s.queues[dlq]
	switch {
	case !isARN || target == nil:
		return invalid("Dead letter target does not exist")
	case dlq == source:
		return invalid("A queue cannot be its own dead-letter queue")
	case target.fifo != fifo:
		return invalid("Dead-letter queue must be same type of queue as the source")
	}
	if allow, _ := parseAllowPolicy(target.attributes[attrRedriveAllow]); allow.Permission != "allowAll" && !slices.Contains(allow.Sources, ARN(source)) {
		return invalid("The dead-letter queue does not allow this source")
	}
	return dlq, maxReceives, nil
}

type allowPolicy struct {
	Permission string   `json:"redrivePermission"`
	Sources    []string `json:"sourceQueueArns"`
}

func parseAllowPolicy(text string) (p allowPolicy, valid bool) {
	const maxSources = 10
	if text == "" {
		return allowPolicy{Permission: "allowAll"}, true
	}
	if json.Unmarshal([]byte(text), &p) != nil {
		return p, false
	}
	if p.Permission == "byQueue" {
		return p, len(p.Sources) > 0 && len(p.Sources) <= maxSources
	}
	return p, len(p.Sources) == 0 && (p.Permission == "allowAll" || p.Permission == "denyAll")
}
