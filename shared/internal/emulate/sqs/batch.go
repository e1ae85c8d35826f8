package sqs

import (
	"regexp"
	"slices"
)

const maxBatchEntries = 10

// EntryIDPattern matches a valid id of a batch entry, in SQS and in SNS.
var EntryIDPattern = regexp.MustCompile(`^[\w-]{1,80}$`)

// entryOperation acts on one message, for a single call or a batch.
type entryOperation func(*Server, *queue, *request, entry) (result, *apiError)

type failedEntry struct {
	ID          string `json:"Id"`
	Code        string
	Message     string
	SenderFault bool
}

type batchResult struct {
	Successful []result
	Failed     []failedEntry
}

func single(operation entryOperation) func(*Server, *queue, *request) (any, *apiError) {
	return func(s *Server, q *queue, req *request) (any, *apiError) {
		return s.applyEntry(operation, q, req, req.entry)
	}
}

func batch(operation entryOperation) func(*Server, *queue, *request) (any, *apiError) {
	return func(s *Server, q *queue, req *request) (any, *apiError) {
		if err := checkBatch(req.Entries); err != nil {
			return nil, err
		}
		successful, failed := []result{}, []failedEntry{}
		for _, e := range req.Entries {
			r, err := s.applyEntry(operation, q, req, e)
			if err != nil {
				failed = append(failed, failedEntry{e.ID, err.code.legacy, err.Message, err.senderFault()})
				continue
			}
			r.ID = e.ID
			successful = append(successful, r)
		}
		return batchResult{successful, failed}, nil
	}
}

func (s *Server) applyEntry(operation entryOperation, q *queue, req *request, e entry) (result, *apiError) {
	if slices.Contains(req.fault.FailEntries, e.ID) {
		return result{}, injectedFailure()
	}
	return operation(s, q, req, e)
}

func checkBatch(entries []entry) *apiError {
	switch {
	case len(entries) == 0:
		return refuse(codeEmptyBatch, "There should be at least one entry in the request.")
	case len(entries) > maxBatchEntries:
		return refuse(codeTooManyEntries, "Maximum number of entries per request are 10. You have sent %d.", len(entries))
	}
	for i, e := range entries {
		if !EntryIDPattern.MatchString(e.ID) {
			return refuse(codeBadEntryID, "A batch entry id has 1 to 80 letters, digits, hyphens or underscores.")
		}
		if slices.ContainsFunc(entries[:i], func(earlier entry) bool { return earlier.ID == e.ID }) {
			return refuse(codeRepeatedEntryID, "Id %s repeated.", e.ID)
		}
	}
	return nil
}
