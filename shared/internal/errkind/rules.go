package errkind

// meaning is what a phrase says about a request. The first four values are in rising order of priority.
type meaning uint8

const (
	unrelated  meaning = iota // Other. Use it for a phrase that should stop a shorter phrase inside it from matching.
	refused                   // NotServed
	failed                    // InDoubt, but the dependency itself says that it failed
	unanswered                // InDoubt, and the request may have taken effect

	// The remaining meanings combine with others within one clause, which ends at a semicolon or a line break.
	connecting // NotServed. The rest of the clause happened before the request was sent.
	calling    // The rest of the clause happened in a call to a dependency.
	vague      // The same as unanswered, unless a refused phrase follows.
	broken     // The same as unanswered, unless it follows a connecting phrase.

	// inCall is a flag. It makes a phrase count only after a connecting phrase, a calling phrase or another failure.
	inCall meaning = 1 << 7
	// afterFailure is a flag. It makes a phrase count only if it follows another failure, as that failure's explanation.
	afterFailure meaning = 1 << 6
)

// Parts that several rows share.
const (
	// status matches the words before a number that is surely an HTTP status.
	status = "http|https|http/1.0|http/1.1|http/2|http/2.0|status|statuscode|status-code|httpstatus|httpcode|http-code|http-error|" +
		"response-code|responsecode|googleapi-error|状态码|狀態碼|响应码|ステータス|ステータスコード|상태-코드|สถานะ |is|of|was|为|是|が|は "
	// The answered pattern matches the words before a number that may be a status. The number counts only if the uncounted
	// pattern matches after it, which rules out "returned 500 rows".
	answered = "returned|returns|responded|replied|answered|failed|said|says|response|code|error|errcode|errorcode|200-got|200-but-got|" +
		"x://|返回|返回了|响应|错误码|错误|回應|エラー|エラーコード|응답|코드|오류 |with |a|an "
	// The got pattern is like the answered pattern, but its words often precede an ordinary number: "at most 100, got 500".
	got       = "got|received|unexpected|upstream|gateway|api |a|an "
	gotFrom   = "response|reply|status|error from|calling * |*|service|api "
	uncounted = " $|from|for|on|to|when|while|after|at|response|error|status|body|instead|错误|状态|エラー|오류"
	// The returned pattern matches the words after a status, in languages that put the verb last.
	returned = " 错误|を返|が返|エラー|오류|에러|응답|반환|을-반환|를-반환"

	refusedStatus    = "408|429|503|521|522|523|525|526|529"
	failedStatus     = "500|501|505|507|508|509|5xx"
	unansweredStatus = "502|504|520|524"

	dependency = "service|server|backend|upstream|gateway|provider|api|endpoint|host|database|db|cluster|broker|cache|" +
		"redis|postgres|mysql|mongo|mongodb|network|system "

	awsCode   = "api-error "
	grpcCode  = "code " // as in "rpc error: code = Unavailable desc = ..."
	mysqlCode = "Error "

	refusedState = "08001|08004|25006|53000|53100|53200|53300|53400|57P03"
	failedState  = "55P03|57000|57014|58000|58030|XX000"
	brokenState  = "08000|08003|08006|08007|40003|57P01|57P02|57P05"
)

// rules is the table of errors. A phrase matches whole words, whatever their case and the punctuation
// between them. A phrase that lies inside a longer one does not count. In a phrase:
//
//	a b     a, then b. Each is a part.
//	a|b-c   a, or b then c. After the first part, an alternative may be empty.
//	*       any one word, after the first part
//	x://    any URL
//	$       no word comes straight after, in the last part
var rules = []struct {
	meaning meaning
	phrase  string
}{
	// The network
	{connecting, "dial tcp|udp|unix|error"},
	{unrelated, "dial tcp address|missing-address"},
	{connecting, "proxyconnect|socks-connect|read-udp"},
	{refused, "connection|connect |was refused"},
	{refused, "actively-refused|econnrefused|enotfound|eai_again|ehostunreach|enetunreach"},
	{refused, "no-such-host|server-misbehaving|temporary-failure-in-name-resolution|name-or-service-not-known|no-answer-from-DNS-server"},
	{refused, "dns |lookup|resolution|query failed|failure|error|timeout|timed-out"},
	{refused, "handshake|dial|dialing|connect timeout|timed-out"},
	{connecting, "error when|while dialing"},
	{refused, "tls failed-to-verify-certificate|handshake-failure|internal-error|first-record-does-not-look-like"},
	{refused, "x509 certificate has-expired|signed-by-unknown-authority"},
	{broken, "no-route-to-host|network-is-unreachable|network-is-down|host-is-down|host-is-unreachable"},
	{broken, "i/o-timeout|broken-pipe|use-of-closed-network-connection|software-caused-connection-abort|bad-record-mac"},
	{broken, "connection|conn |was|is|has-been |already|force|forcibly|unexpectedly reset|timed-out|aborted|lost|closed|dropped|terminated|killed|broken|crashed"},
	{broken, "connection to|with |the * |* was|is lost|reset|dropped|broken"},
	{broken, "lost-connection|connection-loss|abnormal-closure|closed-the-connection|closed-connection|econnreset|etimedout|epipe|socket-hang-up"},
	{broken | inCall, "EOF|deadline-exceeded|context-canceled|operation-was-canceled|request-canceled"},
	{broken | afterFailure, "closed|closing|reset|terminated|termination|broken|aborted|lost|dropped|interrupted|disconnected|killed|crashed|canceled|cancelled"},

	// net/http
	{calling, "Get|Head|Post|Put|Patch|Delete x://"},
	{calling, "read|reading|decode|decoding|parse|parsing |the response"},
	{refused, "request canceled while waiting for connection |Client.Timeout-exceeded"},
	{refused, "http2 no-cached-connection|client-conn-not-usable|client-conn-could-not-be-established"},
	{unanswered, "Client.Timeout exceeded|or-context-cancellation"},
	{unanswered, "timeout awaiting response headers"},
	{unanswered, "server-closed-idle-connection|server-sent-GOAWAY|graceful-shutdown-GOAWAY|http2-stream-closed|malformed-HTTP-response"},
	{unanswered, "stream error stream ID"},

	// HTTP statuses, as written by CheckResponse, by client libraries and in handlers' own errors
	{refused, status + refusedStatus},
	{refused, answered + refusedStatus + uncounted},
	{refused, got + refusedStatus + uncounted},
	{refused, gotFrom + refusedStatus + uncounted},
	{refused, refusedStatus + returned},
	{refused, "408-Request-Timeout|Too-Many-Requests|TooManyRequests|ServiceUnavailable|no-healthy-upstream"},
	{failed, status + failedStatus},
	{failed, answered + failedStatus + uncounted},
	{failed, got + "500 from|response|error|status"},
	{failed, gotFrom + failedStatus + uncounted},
	{failed, failedStatus + returned},
	{failed, "Internal-Server-Error|500-Server-Error|501-Not-Implemented|507-Insufficient-Storage|服务器内部错误"},
	{unanswered, status + unansweredStatus},
	{unanswered, answered + unansweredStatus + uncounted},
	{unanswered, got + unansweredStatus + uncounted},
	{unanswered, gotFrom + unansweredStatus + uncounted},
	{unanswered, unansweredStatus + returned},
	{unanswered, "502-Proxy-Error|Bad-Gateway|BadGateway|GatewayTimeout|Gateway-Timeout|Gateway-Time-out"},
	{connecting, "reset before headers |retried-and-the-latest reset reason |remote|local overflow|connection-failure|connection-timeout"}, // Envoy
	{unanswered, "reset before headers"},
	{unrelated, "area|zip|postal|country|product|item|promo|coupon|branch|store code *"},

	// The AWS SDK
	{calling, "operation error"},
	{refused, "ThrottlingException|ThrottledException|ThrottlingError|RequestThrottled|RequestThrottledException|TooManyRequestsException|SlowDown"},
	{refused, "ProvisionedThroughputExceededException|RequestLimitExceeded|BandwidthLimitExceeded|PriorRequestNotComplete"},
	{refused, "EC2ThrottledException|KMSThrottlingException|KmsThrottled|ServiceUnavailableException|RequestTimeoutException"},
	{refused, "DatabaseResumingException|DatabaseUnavailableException|retry-quota-exceeded|failed-to-get-rate-limit-token"},
	{refused, awsCode + "Throttling|RequestTimeout|LimitExceededException"},
	{failed, "InternalServerError|InternalServerException|InternalFailure|InternalServiceError|InternalErrorException"},
	{failed, awsCode + "InternalError"},
	{unanswered, "RequestCanceled|ResponseTimeout|TransactionInProgressException|read-on-body-reach-timeout-limit"},

	// gRPC, and Google's clients
	{connecting, "authentication-handshake-failed|error-reading-server-preface|failed-to-write-client-preface"},
	{vague, grpcCode + "Unavailable"}, // gRPC also gives this code to a connection that broke in a call
	{refused, "name-resolver-error|produced-zero-addresses|no-children-to-pick|is-draining|SubConn-state|no-healthy-backend|no-leader"},
	{refused, "cannot-handle-this-request|unable-to-fulfill-your-request|was-temporarily-unavailable|is-not-serving"},
	{refused, grpcCode + "ResourceExhausted"},
	{unrelated, grpcCode + "ResourceExhausted desc |grpc received-message|trying-to-send-message|message"},
	{failed, grpcCode + "Internal|DataLoss"},
	{unrelated, grpcCode + "Internal desc grpc error-while-marshaling"},
	{unanswered, grpcCode + "DeadlineExceeded|Canceled desc"},
	{unanswered, "transport-is-closing|error-reading-from-server|keepalive-ping-failed|RST_STREAM|received-prior-goaway"},
	{unanswered, "without-sending-trailers|unexpected-EOS|outcome-unknown"},
	{refused, "rateLimitExceeded|userRateLimitExceeded|quotaExceeded|RESOURCE_EXHAUSTED"},

	// database/sql and PostgreSQL. lib/pq gives a SQLSTATE in brackets, and its older versions give none.
	{connecting, "failed to connect to user|host"},
	{calling, "pq"},
	{broken, "failed-to-receive-message|receive-message-failed |unexpected EOF"},
	{refused, "SQLSTATE " + refusedState},
	{refused | inCall, refusedState + " $"},
	{failed, "SQLSTATE " + failedState},
	{failed | inCall, failedState + " $"},
	{broken, "SQLSTATE " + brokenState},
	{broken | inCall, brokenState + " $"},
	{refused, "the database system is starting-up|shutting-down|in-recovery-mode|not-yet-accepting|not-accepting"},
	{refused, "too-many-clients|too-many-connections|remaining-connection-slots|no-more-connections-allowed|query_wait_timeout"},
	{refused, "in-a-read-only-transaction|could-not-extend-file|failed-attempts-acquiring-connection"},
	{refused | inCall, "during-recovery|out-of-memory|out-of-shared-memory|no-space-left-on-device"},
	{refused, "timeout context already done context deadline-exceeded|canceled"},
	{broken, "terminating-connection|bad-connection|timeout-context-deadline-exceeded|timeout-context-canceled"},
	{failed, "canceling statement due to statement-timeout|lock-timeout|user-request|conflict-with-recovery"},

	// MySQL
	{refused, mysqlCode + "1037|1038|1040|1041|1047|1129|1135|1203|1226|1290|1461|1637|1792|1836|2002|2003|2005|3032|9001"},
	{failed, mysqlCode + "1021|1030|1114|1205|1317|1969|3024"},
	{broken, mysqlCode + "1053|1152|1158|1159|1160|1161|1180|1184|1927|2006|2013|4031"},
	{broken, "invalid connection $"},
	{broken, "server has gone away"},
	{failed, "lock wait timeout exceeded"},

	// Redis
	{refused, "connection pool timeout|exhausted|has-no-free-turn"},
	{refused, "no free|available|idle connection|connections"},
	{refused, "is-loading-the-dataset|READONLY-You-can't-write|CLUSTERDOWN|MASTERDOWN|TRYAGAIN|NOREPLICAS|MISCONF"},
	{refused, "max-number-of-clients|OOM-command-not-allowed|BUSY-Redis-is-busy|all-sentinels|cluster-has-no-nodes|all-ring-shards-are-down"},
	{calling, "redis"},

	// MongoDB
	{connecting, "during-connection-handshake|was-cleared-because-another-operation-failed|operation-not-sent-to-server"},
	{refused, "server selection error|timeout |context-deadline-exceeded|context-canceled|server-selection-timeout"},
	{refused, "timed-out|canceled while checking out a connection from connection pool |context-deadline-exceeded|context-canceled"},
	{refused, "NotWritablePrimary|NotPrimaryNoSecondaryOk|NotPrimaryOrSecondary|NotMaster|NotMasterNoSlaveOk|HostNotFound"},
	{refused, "ReadConcernMajorityNotAvailableYet|FailedToSatisfyReadPreference|no-reachable-servers"},
	{broken, "incomplete-read-of|socket-was-unexpectedly-closed|unable-to-write-wire-message|unable-to-read-server-response"},
	{unanswered, "InterruptedAtShutdown|InterruptedDueToReplStateChange|PrimarySteppedDown|ShutdownInProgress|MaxTimeMSExpired"},
	{unanswered, "UnknownTransactionCommitResult|WriteConcernFailed|WriteConcernTimeout|ExceededTimeLimit|NetworkTimeout|HostUnreachable|SocketException"},

	// Circuit breakers and rate limits
	{refused, "circuit|breaker|circuitbreaker |for |* |is open|opened|tripped|half-open"},
	{refused, "hystrix max-concurrency"},
	{refused, "rate-limit|ratelimit|request-limit|requests-limit exceeded|reached|hit|error|$"},
	{refused, "rate-limited|rate-exceeded|throttled"},

	// Common wording in handlers' own errors
	{refused, dependency + "|is |temporarily|currently unavailable|unreachable|overloaded|down|offline|busy|too-busy|not-available|not-reachable|not-ready|shutting-down|under-maintenance"},
	{unrelated, dependency + "|is unavailable|not-available for|in"},
	{refused, "cannot|can't|could-not|couldn't|unable-to|failed-to connect-to|reach|dial"},
	{refused, "cannot|could-not|unable-to|failed-to connect $"},
	{refused, "currently|temporarily unable to"},
	{broken, "timed out"},
	{unrelated, "session|order|checkout|reservation|offer|token|login|window |has|already timed-out|timeout"},
	{broken, "timeout $|after|calling|waiting|reading|writing|while|talking|contacting|exceeded|expired|occurred|from"},
	{unrelated, "invalid|unknown|missing|negative|bad|field|column|name|key|parameter|option|operator|property|for|parse|set timeout"},
	{unrelated, "timeout error field validation"},
	{broken, "no response|reply|answer from|within|after|received"},
	{broken, "did-not|didn't|not respond|answer|responding"},
	{refused, "连接被拒绝|拒绝连接|无法连接|连接失败|服务不可用|服务暂时不可用|服务暂不可用|过于频繁|限流|熔断|系统繁忙|服务繁忙|连接数过多"},
	{refused, "接続が拒否|接続を拒否|接続できません|接続に失敗|サービスが利用できません|연결이-거부|연결-거부|연결할-수-없|연결-실패"},
	{broken, "超时|逾時|连接被重置|连接中断|连接已断开|连接断开|タイムアウト|接続が切断|시간-초과|시간이-초과|타임아웃|연결이-끊"},
	{unrelated, "订单|会话|登录|验证码|支付 |已|已经 超时"},
	{unrelated, "超时 时间|参数|配置|设置|未"},
	{unrelated, "タイムアウト 値|は|の値|設定"},
}
