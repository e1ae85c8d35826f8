package plan

import "github.com/siding-dlq/siding/shared/settings"

// AlarmTopic says where alarms and notifications of new causes go.
type AlarmTopic struct {
	// Name is the name of the topic that the stage creates. It is unused if ExistingARN is set.
	Name string
	// ExistingARN is the user's own topic, and KMSKeyARN the customer key that encrypts it, if any.
	ExistingARN, KMSKeyARN string
	// NeedsEmail is true if the stage is retained and its file names no recipient for alarms.
	// The deploy must then be given an email address.
	NeedsEmail bool
	// CauseText adds a cause's text to its notification.
	CauseText bool
}

// ARN returns the topic's ARN.
func (t AlarmTopic) ARN(at Locations) string {
	if t.ExistingARN != "" {
		return t.ExistingARN
	}
	return at.TopicARNPrefix + t.Name
}

// EmailPattern is the regular expression that an address for alarms must match.
const EmailPattern = `[!-~]+@[\w-]+(?:\.[\w-]+)+`

var (
	emailFormat = newFormat(EmailPattern, "an email address")
	// CloudWatch cannot notify a FIFO topic.
	alarmTopicFormat = newFormat(`arn:`+partitionPattern+`:sns:`+regionPattern+`:\d{12}:[\w-]{1,256}`,
		"the ARN of a standard SNS topic (arn:aws:sns:REGION:ACCOUNT:NAME)")
)

func (p *Plan) readAlarmTopic(f *field) {
	s := f.section("email", "topic", "topic_kms_key", "subscribed_elsewhere", "cause_text")
	if !s["topic"].isSet() {
		s["topic_kms_key"].forbid("alarms.topic is not set")
	}
	p.AlarmEmail = s["email"].text(emailFormat)
	p.AlarmTopic = AlarmTopic{
		Name:        settings.ResourceName(p.Stage, "alarms"),
		ExistingARN: p.readARN(s["topic"], alarmTopicFormat),
		KMSKeyARN:   p.readARN(s["topic_kms_key"], keyFormat),
		CauseText:   s["cause_text"].boolean(false),
	}
	heard := s["subscribed_elsewhere"].boolean(false) || p.AlarmEmail != "" || p.AlarmTopic.ExistingARN != ""
	p.AlarmTopic.NeedsEmail = p.Retain && !heard
}
