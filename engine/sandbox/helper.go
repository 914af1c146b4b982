package sandbox

// Init must be the first call in main and in TestMain. If this process is a
// sandbox's helper, it serves and exits.
func Init() {}

// Detect finds the strongest tier that works here.
func Detect() (tier Tier, whyNotFull string) { return None, "this build confines nothing yet" }
