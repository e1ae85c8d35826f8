package sqs

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxNameLength = 80

var queueNamePattern = regexp.MustCompile(`^[\w-]+(\.fifo)?$`)

func (s *Server) createQueue(req *request) (any, *apiError) {
	name := req.QueueName
	fifo := req.Attributes[attrFIFO] == "true"
	if len(name) > maxNameLength || !queueNamePattern.MatchString(name) || fifo != strings.HasSuffix(name, ".fifo") {
		return nil, refuse(codeInvalidParameter,
			"A queue's name has 1 to 80 letters, digits, hyphens or underscores, and ends in .fifo exactly when FifoQueue is true.")
	}
	c, err := s.configure(name, defaultConfig(fifo), req.Attributes)
	if err != nil {
		return nil, err
	}
	q, exists := s.queues[name]
	if !exists {
		q = newQueue(name, c, s.limits.LookAhead, req.now)
		s.queues[name] = q
	}
	for key, value := range req.Attributes {
		if q.attributes[key] != value {
			return nil, refuse(codeQueueExists, "A queue already exists with the same name and different attributes.")
		}
	}
	return s.getQueueURL(q, req)
}

func (s *Server) getQueueURL(q *queue, req *request) (any, *apiError) {
	return map[string]string{"QueueUrl": req.urlOf(q.name)}, nil
}

func (s *Server) listQueues(req *request) any {
	urls := []string{}
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if strings.HasPrefix(name, req.QueueNamePrefix) {
			urls = append(urls, req.urlOf(name))
		}
	}
	return map[string][]string{"QueueUrls": urls}
}

func (s *Server) getQueueAttributes(q *queue, req *request) (any, *apiError) {
	all := map[string]string{
		"QueueArn":                              ARN(q.name),
		"ApproximateNumberOfMessages":           strconv.Itoa(q.count[visible]),
		"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(q.count[inFlight]),
		"ApproximateNumberOfMessagesDelayed":    strconv.Itoa(q.count[delayed]),
		"CreatedTimestamp":                      strconv.FormatInt(q.createdAt.Unix(), 10),
		"LastModifiedTimestamp":                 strconv.FormatInt(q.modifiedAt.Unix(), 10),
	}
	maps.Copy(all, q.attributes)
	for _, name := range req.AttributeNames {
		if all[name] == "" && name != "All" && !slices.Contains(textAttributes, name) {
			return nil, refuse(codeAttributeName, "Unknown Attribute %s.", name)
		}
	}
	return map[string]any{"Attributes": requested(all, req.AttributeNames)}, nil
}

// requested removes the attributes that are empty or were not asked for.
func requested(attributes map[string]string, asked []string) map[string]string {
	all := slices.Contains(asked, "All")
	maps.DeleteFunc(attributes, func(name, value string) bool {
		return value == "" || !all && !slices.Contains(asked, name)
	})
	return attributes
}

func (s *Server) setQueueAttributes(q *queue, req *request) (any, *apiError) {
	c, err := s.configure(q.name, q.config, req.Attributes)
	if err != nil {
		return nil, err
	}
	q.config, q.modifiedAt = c, req.now
	return result{}, nil
}

func (s *Server) purgeQueue(q *queue, _ *request) (any, *apiError) {
	for _, m := range q.messages {
		q.remove(m)
	}
	return result{}, nil
}

func (s *Server) deleteQueue(q *queue, _ *request) (any, *apiError) {
	delete(s.queues, q.name)
	q.wake()
	return result{}, nil
}
