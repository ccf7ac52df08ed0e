pmuvm_SOURCES += \
	tools/pmuvm/fuzz/target/arm.c tools/pmuvm/fuzz/target/arm.h \
	tools/pmuvm/fuzz/target/arm_oracle.c \
	tools/pmuvm/fuzz/target/campaign.c tools/pmuvm/fuzz/target/campaign.h \
	tools/pmuvm/fuzz/target/describe.c tools/pmuvm/fuzz/target/describe.h \
	tools/pmuvm/fuzz/target/known.c tools/pmuvm/fuzz/target/known.h \
	tools/pmuvm/fuzz/target/lbr.c \
	tools/pmuvm/fuzz/target/model.c tools/pmuvm/fuzz/target/model.h \
	tools/pmuvm/fuzz/target/oracle.c tools/pmuvm/fuzz/target/oracle.h \
	tools/pmuvm/fuzz/target/process.c tools/pmuvm/fuzz/target/process.h \
	tools/pmuvm/fuzz/target/report.c tools/pmuvm/fuzz/target/report.h \
	tools/pmuvm/fuzz/target/riscv.c tools/pmuvm/fuzz/target/riscv.h \
	tools/pmuvm/fuzz/target/riscv_oracle.c \
	tools/pmuvm/fuzz/target/rules.c tools/pmuvm/fuzz/target/rules.h \
	tools/pmuvm/fuzz/target/runner.c tools/pmuvm/fuzz/target/runner.h \
	tools/pmuvm/fuzz/target/shrink.c tools/pmuvm/fuzz/target/shrink.h \
	tools/pmuvm/fuzz/target/x86.c tools/pmuvm/fuzz/target/x86.h \
	tools/pmuvm/fuzz/target/x86_oracle.c
