package plan

import (
	"cmp"
	"slices"
)

// Lambda's limits.
const (
	maxSubnets        = 16
	maxSecurityGroups = 5
)

// The choices for the endpoints and rules settings.
const (
	create   = "create"
	existing = "existing"
)

var (
	vpcFormat        = newFormat(`vpc-[0-9a-z]+`, "a VPC id such as vpc-0a1b2c3d")
	subnetFormat     = newFormat(`subnet-[0-9a-z]+`, "a subnet id such as subnet-0a1b2c3d")
	groupFormat      = newFormat(`sg-[0-9a-z]+`, "a security group id such as sg-0a1b2c3d")
	routeTableFormat = newFormat(`rtb-[0-9a-z]+`, "a route table id such as rtb-0a1b2c3d")
)

// readVPC reads a function's vpc block, and returns the endpoints that the stage will create in it, if
// any. The function needs SQS, S3 and DynamoDB in order to retry or dead-letter a message.
func (p *Plan) readVPC(f *field, nearBroker bool) (*VPC, *Endpoints) {
	if !f.isSet() {
		return nil, nil
	}
	s := f.section("id", "subnets", "security_groups", "route_tables", "endpoints")
	vpc := &VPC{SubnetIDs: readSubnets(s["subnets"]), SecurityGroupIDs: readGroups(s["security_groups"])}
	fallback := existing
	if nearBroker || s["id"].isSet() || s["route_tables"].isSet() {
		fallback = create
	}
	switch choice := oneOf(s["endpoints"], fallback, create, existing); {
	case !valid(s["endpoints"]):
	case choice == existing:
		s["id"].forbid("the endpoints exist")
		s["route_tables"].forbid("the endpoints exist")
	case !s["id"].isSet() && !s["route_tables"].isSet():
		if valid(f) {
			f.refuse("may have no way to SQS, S3 and DynamoDB, which the function needs; give its id and route_tables so that the stage creates endpoints, " +
				"or say `endpoints: existing` if it has them or a NAT gateway")
		}
	default:
		e := p.endpointsIn(s["id"].require("the VPC in which to create endpoints").text(vpcFormat))
		e.addInterfaces(vpc.SubnetIDs, "sqs")
		tables := s["route_tables"].texts(routeTableFormat)
		for _, service := range []string{"dynamodb", "s3"} {
			e.Gateways[service] = union(e.Gateways[service], tables)
		}
		return vpc, &e
	}
	return vpc, nil
}

// readPollerNetwork reads a broker's network block, and adds the endpoints and security group rules
// that Lambda's poller needs. For a self-managed cluster it returns the VPC in which the poller runs.
func (d *draft) readPollerNetwork(f, mode *field, services []string, ports []int, selfManaged bool) (access *VPC) {
	keys := []string{"vpc", "subnets", "security_groups", "endpoints", "rules"}
	if d.Kafka != nil {
		keys = append(keys, "route_tables")
	}
	s := f.section(keys...)
	// The watcher's poller writes to S3. Most networks can already reach S3, so route_tables is optional.
	var tables []string
	if d.Kafka != nil && s["route_tables"].isSet() {
		tables = s["route_tables"].texts(routeTableFormat)
	}
	if len(services) == 0 {
		s["endpoints"].forbid("a provisioned poller needs none")
	}
	endpoints := len(services) > 0 && oneOf(s["endpoints"], create, create, existing) == create
	rules := oneOf(s["rules"], create, create, existing) == create
	if !valid(s["endpoints"], s["rules"], mode) {
		return nil
	}

	var vpc VPC
	if selfManaged || endpoints {
		vpc.SubnetIDs = readSubnets(s["subnets"])
	} else {
		s["subnets"].forbid("the stage creates no endpoints, and Lambda finds a managed broker's subnets itself")
	}
	if selfManaged || rules {
		vpc.SecurityGroupIDs = readGroups(s["security_groups"])
	} else {
		s["security_groups"].forbid("the rules exist, and Lambda finds a managed broker's groups itself")
	}
	if selfManaged {
		access = &vpc
	}

	if endpoints || len(tables) > 0 {
		id := s["vpc"].require("the VPC in which to create endpoints, or say `endpoints: existing` if it has them or a NAT gateway").text(vpcFormat)
		e := d.plan.endpointsIn(id)
		if endpoints {
			e.addInterfaces(vpc.SubnetIDs, services...)
		}
		if len(tables) > 0 {
			e.Gateways["s3"] = union(e.Gateways["s3"], tables)
		}
	} else {
		s["vpc"].forbid("the stage creates no endpoints")
	}
	if rules && len(vpc.SecurityGroupIDs) > 0 {
		for _, port := range ports {
			// EC2 refuses a rule that a group already has.
			if rule := (BrokerRule{vpc.SecurityGroupIDs[0], port}); !slices.Contains(d.plan.BrokerRules, rule) {
				d.plan.BrokerRules = append(d.plan.BrokerRules, rule)
			}
		}
	}
	return access
}

func readSubnets(f *field) []string { return readIDs(f, subnetFormat, maxSubnets) }

func readGroups(f *field) []string { return readIDs(f, groupFormat, maxSecurityGroups) }

func readIDs(f *field, as format, most int) []string {
	ids := f.texts(as)
	if len(ids) > most {
		f.refuse("has %d entries, and Lambda takes at most %d", len(ids), most)
	}
	if valid(f) && len(union(nil, ids)) < len(ids) {
		f.refuse("has an entry twice")
	}
	return ids
}

// endpointsIn returns a VPC's endpoints. Consumers share them, as only one endpoint in a VPC can own a service's DNS name.
func (p *Plan) endpointsIn(vpcID string) Endpoints {
	i, found := slices.BinarySearchFunc(p.Endpoints, vpcID, func(e Endpoints, id string) int { return cmp.Compare(e.VPCID, id) })
	if !found {
		p.Endpoints = slices.Insert(p.Endpoints, i, Endpoints{VPCID: vpcID, Interfaces: map[string][]string{}, Gateways: map[string][]string{}})
	}
	return p.Endpoints[i]
}

// addInterfaces adds an interface endpoint for each service that has none yet. Subnet lists are never
// merged: an endpoint takes at most one subnet per zone, and serves the whole VPC anyway.
func (e Endpoints) addInterfaces(subnets []string, services ...string) {
	for _, service := range services {
		if e.Interfaces[service] == nil {
			e.Interfaces[service] = subnets
		}
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
