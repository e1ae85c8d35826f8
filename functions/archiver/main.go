// Command archiver is the Lambda function that drains a stage's DLQs into S3.
package main

import "github.com/siding-dlq/siding/shared/entry/archiver"

func main() { archiver.Start() }
