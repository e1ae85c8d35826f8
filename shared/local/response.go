package local

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
)

// refuse answers with an error in the form that the service's SDK client reads.
func refuse(w http.ResponseWriter, service string, status int, code, message string) {
	type Error struct{ Code, Message string }
	type ErrorResponse struct{ Error Error }
	switch service {
	case serviceS3:
		writeXML(w, status, Error{code, message})
	case serviceSTS, serviceSNS:
		writeXML(w, status, ErrorResponse{Error{code, message}})
	default:
		w.Header().Set("X-Amzn-Errortype", code)
		writeJSON(w, status, map[string]string{"__type": code, "message": message})
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has gone
}

func writeXML(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(v) // fails only if the caller has gone
}
