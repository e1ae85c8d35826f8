package errkind

// meaning is what a phrase says about a request. Of the first four, a later one wins over an earlier.
type meaning uint8

const (
	unrelated  meaning = iota // Other. Such a row hides the shorter phrases inside it.
	refused                   // NotServed
	failed                    // InDoubt, but the dependency itself says that it failed
	unanswered                // InDoubt, and the request may have taken effect

	// The rest are read together within one clause, which ends at a semicolon or a line break.
	connecting  // What follows happened before the request left.
	calling     // What follows happened in a call to a dependency.
	broken      // Refused if it follows connecting, and otherwise unanswered.
	interrupted // As broken if it follows connecting or calling, and otherwise unrelated.
)

// Parts that several rows share.
const (
	// status comes before a number that is surely an HTTP status.
	status = "http|https|http/1.0|http/1.1|http/2|http/2.0|status|statuscode|status-code|httpstatus|httpcode|http-code|http-error|" +
		"response-code|responsecode|googleapi-error|状态码|狀態碼|响应码|ステータス|ステータスコード|상태-코드|สถานะ |is|of|was|为|是|が|は "
	// answered comes before a number that is a status, unless it counts something: "got 500 rows".
	answered = "returned|returns|responded|replied|answered|received|got|failed|said|says|response|code|error|" +
		"返回|返回了|响应|错误码|错误|回應|エラー|응답|오류 |with|a|an "
	uncounted = " $|from|for|on|to|when|while|after|at|response|error|status|body|instead|错误|状态|エラー|오류"

	refusedStatus    = "408|429|503|521|522|523|525|526|529"
	failedStatus     = "500|501|505|507|508|509|5xx"
	unansweredStatus = "502|504|520|524"

	awsCode   = "api-error "
	grpcCode  = "code=" // as in "rpc error: code = Unavailable desc = ..."
	sqlState  = "SQLSTATE "
	mysqlCode = "Error "
)

// rules is the table of errors. A phrase matches whole words, whatever their case and the punctuation
// between them. Spaces divide it into parts, and "|" divides a part into alternatives, of which one
// may be empty. A hyphen joins the words of one alternative. "x://" stands for any URL, and a final
// "$" says that no word comes straight after. A phrase that lies inside a longer one does not count.
var rules = []struct {
	meaning meaning
	phrase  string
}{
	// The network
	{connecting, "dial tcp|udp|unix|error"},
	{connecting, "proxyconnect|socks-connect|read-udp"},
	{refused, "connection|connect refused"},
	{refused, "actively-refused|econnrefused|enotfound|eai_again|ehostunreach|enetunreach"},
	{refused, "no-such-host|server-misbehaving|temporary-failure-in-name-resolution|name-or-service-not-known"},
	{refused, "dns |lookup|resolution|query failed|failure|error|timeout|timed-out"},
	{refused, "cannot-assign-requested-address|too-many-open-files"},
	{refused, "handshake|dial|connect timeout|timed-out"},
	{refused, "tls failed-to-verify-certificate|handshake-failure|internal-error"},
	{refused, "x509 certificate has-expired|signed-by-unknown-authority"},
	{broken, "no-route-to-host|network-is-unreachable|network-is-down|host-is-down|host-is-unreachable"},
	{broken, "i/o-timeout|broken-pipe|use-of-closed-network-connection|software-caused-connection-abort|bad-record-mac"},
	{broken, "connection |was reset|timed-out|aborted|lost|closed|dropped|terminated|forcibly-closed"},
	{broken, "lost-connection|econnreset|etimedout|epipe|socket-hang-up"},
	{interrupted, "EOF|deadline-exceeded|context-canceled|operation-was-canceled|request-canceled"},

	// net/http
	{calling, "Get|Head|Post|Put|Patch|Delete x://"},
	{calling, "read|write tcp"},
	{refused, "request canceled while waiting for connection |Client.Timeout-exceeded"},
	{refused, "dial tcp i/o timeout Client.Timeout exceeded"},
	{refused, "REFUSED_STREAM|http2-no-cached-connection|http2-client-conn-not-usable"},
	{unanswered, "Client.Timeout exceeded|or-context-cancellation"},
	{unanswered, "timeout awaiting response headers"},
	{unanswered, "server-closed-idle-connection|transport-connection-broken|server-sent-GOAWAY|received-from-peer|graceful-shutdown-GOAWAY"},
	{unanswered, "stream error stream ID"},

	// HTTP statuses, as CheckResponse, clients and people write them
	{refused, status + refusedStatus},
	{refused, answered + refusedStatus + uncounted},
	{refused, "408-Request-Timeout|Too-Many-Requests"},
	{refused, "service|server|backend|upstream|temporarily |is |temporarily|currently unavailable|overloaded"},
	{failed, status + failedStatus},
	{failed, answered + failedStatus + uncounted},
	{failed, "Internal-Server-Error|500-Server-Error|501-Not-Implemented|507-Insufficient-Storage"},
	{unanswered, status + unansweredStatus},
	{unanswered, answered + unansweredStatus + uncounted},
	{unanswered, "Bad-Gateway|Gateway-Timeout|Gateway-Time-out"},
	{unanswered, "reset reason connection-termination|remote-reset|local-reset|protocol-error"}, // Envoy, with a 503

	// The AWS SDK
	{calling, "operation error"},
	{refused, "ThrottlingException|ThrottledException|RequestThrottled|RequestThrottledException|TooManyRequestsException|SlowDown"},
	{refused, "ProvisionedThroughputExceededException|RequestLimitExceeded|BandwidthLimitExceeded|PriorRequestNotComplete"},
	{refused, "EC2ThrottledException|KMSThrottlingException|KmsThrottled|ServiceUnavailable|ServiceUnavailableException"},
	{refused, "retry-quota-exceeded|failed-to-get-rate-limit-token|RequestTimeoutException"},
	{refused, awsCode + "Throttling|RequestTimeout|LimitExceededException"},
	{failed, "InternalServerError|InternalServerException|InternalFailure|InternalServiceError|InternalErrorException"},
	{failed, awsCode + "InternalError"},
	{broken, "read on body reach timeout limit"},

	// gRPC, and Google's clients
	{connecting, "Error-while-dialing|authentication-handshake-failed|error-reading-server-preface"},
	{refused, grpcCode + " Unavailable|ResourceExhausted"},
	{unrelated, grpcCode + " ResourceExhausted desc |grpc received-message|trying-to-send-message|message"},
	{failed, grpcCode + " Internal|DataLoss"},
	{unrelated, grpcCode + " Internal desc grpc error-while-marshaling|failed-to-unmarshal"},
	{unanswered, grpcCode + " DeadlineExceeded|Canceled desc"},
	{unanswered, "transport-is-closing|error-reading-from-server|keepalive-ping-failed|RST_STREAM|received-prior-goaway"},
	{unanswered, "server closed the stream without sending trailers"},
	{refused, "rateLimitExceeded|userRateLimitExceeded|RESOURCE_EXHAUSTED"},
	{failed, "backendError"},

	// database/sql and PostgreSQL. lib/pq's text may have no SQLSTATE.
	{connecting, "failed to connect to user|host"},
	{refused, sqlState + "08001|08004|25006|53000|53100|53200|53300|53400|57P03"},
	{broken, sqlState + "08000|08003|08006|57P01|57P02|57P05"},
	{unanswered, sqlState + "08007|40003"},
	{failed, sqlState + "57014|58000|58030"},
	{refused, "the database system is starting-up|shutting-down|in-recovery-mode|not-yet-accepting|not-accepting"},
	{refused, "too-many-clients|too-many-connections|remaining-connection-slots|no-more-connections-allowed|query_wait_timeout"},
	{refused, "in a read-only transaction"},
	{broken, "terminating-connection|bad-connection|conn-closed|server-closed-the-connection"},
	{broken, "timeout context deadline exceeded"},
	{failed, "canceling statement due to statement-timeout|user-request|conflict-with-recovery"},

	// MySQL
	{refused, mysqlCode + "1040|1203|1226|1290|1792|1836|2002|2003|1129|1047"},
	{broken, mysqlCode + "1053|1927|2006|2013|4031|1158|1159|1160|1161"},
	{failed, mysqlCode + "1205|3024|1114|1021"},
	{broken, "invalid-connection $"},
	{broken, "server has gone away"},

	// Redis
	{refused, "connection pool timeout|exhausted"},
	{refused, "is-loading-the-dataset|READONLY-You-can't-write|CLUSTERDOWN|MASTERDOWN|TRYAGAIN|NOREPLICAS|MISCONF"},
	{refused, "max-number-of-clients|OOM-command-not-allowed|BUSY-Redis-is-busy|all-sentinels|cluster-has-no-nodes|all-ring-shards-are-down"},

	// MongoDB
	{connecting, "during connection handshake"},
	{refused, "server selection error|timeout |context-deadline-exceeded|server-selection-timeout"},
	{refused, "timed out while checking out a connection"},
	{refused, "NotWritablePrimary|NotPrimaryNoSecondaryOk|NotPrimaryOrSecondary|NotMaster"},
	{broken, "incomplete-read-of|socket-was-unexpectedly-closed|unable-to-write-wire-message"},
	{unanswered, "InterruptedAtShutdown|InterruptedDueToReplStateChange|PrimarySteppedDown|ShutdownInProgress|MaxTimeMSExpired"},
	{unanswered, "UnknownTransactionCommitResult|write-concern-error|NetworkTimeout|HostUnreachable|SocketException"},

	// Circuit breakers and rate limits
	{refused, "circuit|breaker|circuitbreaker |is open|tripped|half-open"},
	{refused, "hystrix max-concurrency"},
	{unanswered, "hystrix timeout"},
	{refused, "rate-limit|ratelimit exceeded|reached|hit|error|$"},
	{refused, "rate-limited|rate-exceeded|throttled"},

	// As people write them
	{broken, "timed out"},
	{broken, "request|read|write|call|query|response|connection|upstream|network|socket|api|db|database|provider timeout $|after"},
	{broken, "timeout calling|waiting|reading|writing|while|talking|contacting"},
	{refused, "连接被拒绝|拒绝连接|服务不可用|服务暂时不可用|请求过于频繁|限流|熔断|系统繁忙"},
	{refused, "接続が拒否|接続を拒否|サービスが利用できません|연결이-거부|연결-거부"},
	{broken, "超时|逾時|连接被重置|连接中断|连接已断开|タイムアウト|시간-초과|시간이-초과|타임아웃"},
}
