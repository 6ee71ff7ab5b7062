CFLAGS = -O2 -ffunction-sections -fdata-sections
LDFLAGS = -Wl,--gc-sections
CPPFLAGS = -Igen
.DEFAULT_GOAL = app

GENERATE = einsmith generate nav.toml -o gen --parts 4 --all-targets --cpu=$(shell $(CC) $(CFLAGS) -dumpmachine)
NAV := $(or $(shell $(GENERATE) --list-outputs),$(error cannot read nav.toml))
$(NAV) &: nav.toml $(wildcard nav.tuning.toml)
	$(GENERATE) --depfile gen/nav.d --touch
-include gen/nav.d

app: main.o $(patsubst %.c,%.o,$(filter %.c,$(NAV)))
	$(CC) $(LDFLAGS) $^ -o $@
main.o: gen/nav.h
