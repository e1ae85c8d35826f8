package e2e

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// accountStage is the only stage that the suite touches on an account.
const accountStage = "e2e"

// awsLag allows for SQS's message counts, which can be a minute out of date. CloudWatch's logs usually arrive within this time
// too.
const awsLag = 70 * time.Second

// Account is the AWS account that the user's credentials belong to.
type Account struct {
	ID, Caller string
	Config     aws.Config
}

// OwnAccount loads the user's credentials and asks AWS which account they belong to. No other part
// of the suite reads the credentials, and only scripts/e2e causes this function to be called.
func OwnAccount(ctx context.Context) (Account, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return Account{}, fmt.Errorf("load the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return Account{}, errors.New("no region is set: set AWS_REGION, or give your profile one")
	}
	who, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return Account{}, fmt.Errorf("find the credentials' account: %w", err)
	}
	return Account{ID: aws.ToString(who.Account), Caller: aws.ToString(who.Arn), Config: cfg}, nil
}

// Target returns the account's e2e stage. The argument is the account ID that the user confirmed. Target fails if it is not
// this account's ID.
func (a Account) Target(agreed string) (Target, error) {
	if a.ID != agreed {
		return Target{}, fmt.Errorf("the credentials are those of account %s, not %s", a.ID, agreed)
	}
	target := Deployed(accountStage, a.Config)
	target.Lag, target.CrashesLast = awsLag, true
	return target, nil
}
