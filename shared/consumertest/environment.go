package consumertest

import (
	"errors"
	"os"
	"sync"
)

// variable is an environment variable that is set for the Runs in progress.
type variable struct {
	value string
	runs  int
}

// The process has one environment, which parallel tests share. testing's Setenv
// cannot be used, as it panics in a parallel test.
var (
	variables        = map[string]*variable{}
	variablesChanged = sync.NewCond(new(sync.Mutex))
)

// setEnvironment sets a stage's variables until restore is called. If another Run is using a different value for any of them,
// it first waits for that Run to end. A variable that the test has already set keeps its value, so that the test can point the
// handler at a fake service.
func setEnvironment(environment map[string]string) (restore func(), err error) {
	variablesChanged.L.Lock()
	defer variablesChanged.L.Unlock()
	for conflicts(environment) {
		variablesChanged.Wait()
	}
	var used []string
	for name, value := range environment {
		if variables[name] == nil {
			if _, set := os.LookupEnv(name); set {
				continue
			}
			err = errors.Join(err, os.Setenv(name, value))
			variables[name] = &variable{value: value}
		}
		variables[name].runs++
		used = append(used, name)
	}
	return func() { release(used) }, err
}

func conflicts(environment map[string]string) bool {
	for name, value := range environment {
		if v := variables[name]; v != nil && v.value != value {
			return true
		}
	}
	return false
}

func release(names []string) {
	variablesChanged.L.Lock()
	defer variablesChanged.L.Unlock()
	for _, name := range names {
		if variables[name].runs--; variables[name].runs == 0 {
			delete(variables, name)
			_ = os.Unsetenv(name) // it cannot fail for a name that Setenv accepted
		}
	}
	variablesChanged.Broadcast()
}
