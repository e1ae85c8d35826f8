package lambda

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Function is a built function and its configuration.
type Function struct {
	Name     string
	Binary   Binary
	MemoryMB int
	Timeout  time.Duration
	// Environment holds the variables that the function would be deployed with.
	Environment map[string]string
	// PIDFile, if set, is the file to which each process writes its id when it starts.
	PIDFile string

	Region string
	// Endpoint receives the function's AWS calls, which are signed with AccessKeyID.
	Endpoint    string
	AccessKeyID string
}

// environment returns the function's variables. None is inherited from this process.
func (f Function) environment() []string {
	env := map[string]string{
		"LANG": "en_US.UTF-8",
		"PATH": "/usr/local/bin:/usr/bin/:/bin:/opt/bin",
		"TZ":   ":UTC",
	}
	maps.Copy(env, f.Environment)
	maps.Copy(env, map[string]string{
		envPIDFile:                        f.PIDFile,
		envTimeout:                        strconv.Itoa(int(f.Timeout / time.Second)),
		"AWS_LAMBDA_FUNCTION_NAME":        f.Name,
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": strconv.Itoa(f.MemoryMB),
		"AWS_LAMBDA_INITIALIZATION_TYPE":  "on-demand",
		"AWS_LAMBDA_LOG_GROUP_NAME":       "/aws/lambda/" + f.Name,
		"LAMBDA_TASK_ROOT":                filepath.Dir(f.Binary.Path),
		"AWS_REGION":                      f.Region,
		"AWS_DEFAULT_REGION":              f.Region,
		"AWS_ENDPOINT_URL":                f.Endpoint,
		"AWS_ACCESS_KEY_ID":               f.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY":           "local",
		"AWS_SESSION_TOKEN":               "local",
		"AWS_EC2_METADATA_DISABLED":       "true",
		// The SDK finds the user's ~/.aws even when HOME is not set.
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	})
	pairs := make([]string, 0, len(env))
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}
