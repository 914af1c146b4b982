package egress_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
)

func TestOnlyANamedHostMayHaveAnInternalAddress(t *testing.T) {
	public := strings.Fields("93.184.216.34 ::ffff:93.184.216.34 2606:4700::1 64:ff9b::5db8:d822 172.32.0.1")
	internal := strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
		168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254
		ff02::1 64:ff9b::a9fe:a9fe 64:ff9b:1::a00:1 2002:7f00:1:: 2001::1`)
	for want, addresses := range map[bool][]string{true: public, false: internal} {
		for _, text := range addresses {
			addr := netip.MustParseAddr(text)
			for _, rules := range []egress.Rules{{Public: []string{"*"}}, {Public: []string{"a.test"}}, {Named: []string{"*"}}, {Named: []string{"*:443"}}} {
				assert.Equal(t, want, rules.Allows("a.test", "443", addr), "%s under %v", text, rules)
			}
			assert.True(t, egress.Rules{Named: []string{"a.test"}}.Allows("a.test", "443", addr), text)
			assert.False(t, egress.Rules{}.Allows("a.test", "443", addr), text)
		}
	}
}

func TestHostPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, host, port string
		want                bool
	}{
		{"a.test", "a.test", "5432", true},
		{" A.Test ", "a.test.", "443", true},
		{"https://a.test/npm/", "a.test", "443", true},
		{"a.test:443", "a.test", "443", true},
		{"a.test:443", "a.test", "22", false},
		{"a.test", "sub.a.test", "443", false},
		{"a.test", "a.test.evil.test", "443", false},
		{"*.a.test", "x.y.a.test", "443", true},
		{"*.a.test", "a.test", "443", false},
		{"*.a.test", "evila.test", "443", false},
		{"[::1]:80", "::1", "80", true},
		{"", "a.test", "443", false},
	} {
		assert.Equal(t, c.want, egress.Rules{Named: []string{c.pattern}}.Allows(c.host, c.port, netip.MustParseAddr("10.0.0.1")), "%+v", c)
	}
}
