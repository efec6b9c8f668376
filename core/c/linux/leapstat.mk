# Lets a module's Kbuild file list leapstat.o among its objects, and include leapstat.h.
# Include this file from there. It needs Cargo and `rustup component add rust-src`.

leapstat-root := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))/..)
leapstat-build := $(abspath $(obj))/target
leapstat-target := x86_64-unknown-none
leapstat-emitted := $(leapstat-build)/$(leapstat-target)/leapstat.rust
CARGO ?= cargo

ccflags-y += -I$(leapstat-root)/include

# Rust's code must follow the same rules as the kernel's C, or objtool and the module loader object.
# The options with MITIGATION in their names are those of Linux 6.9 and later.
leapstat-flags-y := -Crelocation-model=static -Zplt=yes -Cjump-tables=no -Zfunction-sections=no
leapstat-flags-$(CONFIG_X86_KERNEL_IBT) += -Zcf-protection=branch
leapstat-flags-$(CONFIG_RETHUNK)$(CONFIG_MITIGATION_RETHUNK) += -Zfunction-return=thunk-extern
leapstat-flags-$(CONFIG_RETPOLINE)$(CONFIG_MITIGATION_RETPOLINE) += -Zretpoline-external-thunk
# rustc passes these two on to LLVM, but warns that it does not know them.
leapstat-flags-$(CONFIG_SLS)$(CONFIG_MITIGATION_SLS) += \
	-Ctarget-feature=+harden-sls-ijmp,+harden-sls-ret -Awarnings
leapstat-flags-$(CONFIG_FRAME_POINTER) += -Cforce-frame-pointers=yes
leapstat-flags-$(CONFIG_CALL_PADDING) += \
	-Zpatchable-function-entry=$(CONFIG_FUNCTION_PADDING_BYTES),$(CONFIG_FUNCTION_PADDING_BYTES)

# Rust's `core` is built again with those flags, which RUSTC_BOOTSTRAP lets a stable compiler take.
quiet_cmd_leapstat_cargo = CARGO   $@
      cmd_leapstat_cargo = cd $(leapstat-root) && \
	RUSTC_BOOTSTRAP=1 RUSTFLAGS="$(leapstat-flags-y)" MAKEFLAGS= \
	$(CARGO) rustc --quiet --locked --release --crate-type staticlib -Zbuild-std=core \
		--target $(leapstat-target) --target-dir $(leapstat-build) -- --emit=obj=$(leapstat-emitted) && \
	{ cmp -s $(leapstat-emitted) $(abspath $@) || cp $(leapstat-emitted) $(abspath $@); }

# It runs at each build, as only Cargo knows what the object depends on. The object's name does not
# end in .o, as `make clean` would then remove it without Cargo noticing.
$(obj)/leapstat.rust: FORCE
	$(if $(CONFIG_X86_64),,$(error leapstat.mk supports only x86-64))
	$(call cmd,leapstat_cargo)

quiet_cmd_leapstat_object = OBJCOPY $@
      cmd_leapstat_object = $(OBJCOPY) --strip-debug -R .eh_frame $< $@ $(cmd_objtool)

$(obj)/leapstat.o: $(obj)/leapstat.rust FORCE
	$(call if_changed,leapstat_object)

targets += leapstat.o
clean-files += leapstat.rust
