# Builds against an installed libvpmu. Then: ./vmm guest.bin
CFLAGS = -O2 -Wall

all: vmm guest.bin

vmm: vmm.c
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs vpmu)

guest.o: guest.S
	$(CC) -c -o $@ $<

guest.bin: guest.o
	$(LD) -Ttext=0x1000 -o guest.elf $<
	objcopy -O binary -j .text guest.elf $@
