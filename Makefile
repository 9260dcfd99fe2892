# make          build/bin/evtrace and the libraries in build/lib
# make demo     trace an example
# make check    run the tests; those that need a GPU are skipped without one. check-all adds long ones
# make bench    accuracy and overhead beside the activity API, on a GPU. bench-reading needs none
# make lint     the formatters, linters and type checkers
# make install  into PREFIX; also uninstall, dist, and portable for a glibc 2.17 tarball
# make wheel    the same as a manylinux2014 wheel; `pip install .` builds one for this machine
# make deps     put every dependency into .deps/, to copy to an offline machine
#
# V=1 shows commands. CUDA_HOME names a toolkit. SANITIZE=address,undefined, WERROR=1 and
# SHARED_GLIB=1 change the build; give each variant a BUILD folder of its own.

BUILD ?= build
CFLAGS ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
export CC CUDA_HOME SHARED_GLIB

ifeq ($(filter -j%,$(MAKEFLAGS)),)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

Q = $(if $(V),,@)
say = $(if $(V),@,@printf '  %-5s %s\n' '$(1)' '$@';) mkdir -p $(@D)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LANGUAGE = -std=c11 -D_GNU_SOURCE -Iinclude -Isrc \
	$(glib_CFLAGS) $(zlib_CFLAGS) $(iberty_CFLAGS) $(cuda_CFLAGS)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden -ffunction-sections \
	-fdata-sections -MMD -MP $(SANITIZER) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread -Wl,--gc-sections -Wl,--as-needed -fno-lto $(SANITIZER) $(CFLAGS) $(LDFLAGS)
# The libraries stay loaded: CUPTI and their threads may call into them at any time.
LINK_SHARED = $(LINK) -shared -Wl,-soname,$(@F) -Wl,-z,nodelete -Wl,-Bsymbolic \
	$(if $(SANITIZER),,-Wl,-z,defs)
LIBS = $(glib_LIBS) $(zlib_LIBS) $(iberty_LIBS) -ldl -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
# The library leaves out what only the command prints and writes.
READING := $(call objects,src/export/*.c src/report/*.c src/util/gzip.c)
PRELOAD := $(call objects,src/preload/*.c)
IN_PROCESS := $(filter-out $(READING) $(PRELOAD),$(call objects,src/*/*.c))
COMMAND := $(call objects,tools/*.c tools/support/*.c)
INTERNAL := $(BUILD)/obj/internal.a

PRODUCT := $(BUILD)/bin/evtrace \
	$(addprefix $(BUILD)/lib/,libevtrace.so libevtrace.a libevtrace-preload.so)

.PHONY: all clean deps
all: $(PRODUCT)

# What the command alone needs: COMMAND_DEPS for mk/deps.sh, and COMMAND_LIBS.
-include mk/command.mk

ifneq ($(filter-out clean deps uninstall dist,$(or $(MAKECMDGOALS),all)),)
# Looked for anew on every run, since build/ and .deps/ travel between machines.
FOUND := $(shell mkdir -p $(BUILD) && CC='$(CC)' CUDA_HOME='$(CUDA_HOME)' SHARED_GLIB='$(SHARED_GLIB)' \
	mk/deps.sh glib zlib iberty cuda $(COMMAND_DEPS) \
	$(if $(filter check check-all lint test-programs,$(MAKECMDGOALS)),cunit) \
	>$(BUILD)/deps.mk && echo yes)
$(if $(FOUND),,$(error a dependency is missing; the line above says how to get it))
include $(BUILD)/deps.mk
endif

deps:
	$(Q)mk/deps.sh --fetch glib zlib iberty cunit cuda $(COMMAND_DEPS) >/dev/null

clean:
	rm -rf $(BUILD)

# A launch, and the reading of an operation, cross many small files, so the shared library and the
# command are each optimized as a whole. The objects also hold machine code, which all else links.
LTO ?= $(shell $(CC) -flto -ffat-lto-objects -Werror -E -x c /dev/null >/dev/null 2>&1 && echo -flto)
LTO := $(LTO)
# In parts, side by side, since these two links are the longest steps of a build.
LINK_LTO := $(if $(LTO),$(LTO) -flto=$(shell nproc))
NO_PLT := -fno-plt
$(IN_PROCESS) $(READING): COMPILE += $(if $(LTO),$(LTO) -ffat-lto-objects)
$(IN_PROCESS) $(PRELOAD): COMPILE += $(NO_PLT)

$(BUILD)/obj/%.o: %.c
	$(call say,CC)
	$(Q)$(COMPILE) -c -o $@ $<

$(INTERNAL): $(IN_PROCESS) $(READING)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/bin/evtrace: $(COMMAND) $(INTERNAL)
	$(call say,LD)
	$(Q)$(LINK) $(LINK_LTO) -o $@ $^ $(COMMAND_LIBS) $(LIBS)

$(BUILD)/lib/libevtrace.so.1: $(IN_PROCESS) src/evtrace.map
	$(call say,LD)
	$(Q)$(LINK_SHARED) $(LINK_LTO) -Wl,--exclude-libs,ALL -Wl,--version-script,src/evtrace.map -o $@ \
		$(IN_PROCESS) $(LIBS)

$(BUILD)/lib/libevtrace.so: $(BUILD)/lib/libevtrace.so.1
	$(Q)ln -sf $(<F) $@

# One object with GLib inside and only evtrace_* global, so that it clashes with nothing.
$(BUILD)/lib/libevtrace.a: $(IN_PROCESS)
	$(call say,AR)
	$(Q)$(CC) -r -nostdlib -fno-lto -Wl,--gc-sections -Wl,-e,evtrace_version -Wl,--gc-keep-exported \
		-o $(BUILD)/obj/evtrace.o $^ $(filter %.a,$(LIBS))
	$(Q)$(OBJCOPY) -w -R '.gnu.lto_*' -R '.gnu.debuglto_*' --keep-global-symbol='evtrace_*' $(BUILD)/obj/evtrace.o
	$(Q)rm -f $@ && $(AR) qcs $@ $(BUILD)/obj/evtrace.o

# It goes into every child process, and runs before a sanitizer's runtime has started.
$(PRELOAD) $(BUILD)/lib/libevtrace-preload.so: SANITIZER :=
PRELOAD_VERSIONS := -Wl,--version-script,src/preload/versions.map
$(BUILD)/lib/libevtrace-preload.so: $(PRELOAD) src/preload/versions.map
	$(call say,LD)
	$(Q)$(LINK_SHARED) $(PRELOAD_VERSIONS) -o $@ $(PRELOAD) -ldl

-include tests/tests.mk mk/released.mk bench/bench.mk mk/lint.mk mk/install.mk mk/consumers.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
