# Takes every CPU of QEMU's PC to 64-bit mode, and calls `cpu_main` with its number.

.set TRAMPOLINE, 0x8000
.set APIC_COMMAND, 0xFEE00300
.set CODE_32, 0x08
.set DATA, 0x10
.set CODE_64, 0x18
.set STACK_SIZE, 0x10000

# The PVH note: QEMU starts the first CPU here, in 32-bit mode.
.section .note.pvh, "a", @note
.balign 4
    .long 4, 8, 18
    .asciz "Xen"
    .quad first_cpu

.section .text.boot, "ax"
.code32
.global first_cpu
first_cpu:
    # The others start in real mode, which cannot reach this image.
    mov $trampoline, %esi
    mov $TRAMPOLINE, %edi
    mov $(trampoline_end - trampoline), %ecx
    cld
    rep movsb
    movl $0xC4500, APIC_COMMAND                         # INIT, to all but self
    movl $(0xC4600 + TRAMPOLINE / 0x1000), APIC_COMMAND # start-up, to all but self
    lgdt gdt_pointer
    ljmp $CODE_32, $protected_mode

.code16
trampoline:
    lgdtl %cs:(gdt_pointer - trampoline)
    mov $1, %eax                # protection
    mov %eax, %cr0
    ljmpl $CODE_32, $protected_mode
gdt_pointer:
    .word 4 * 8 - 1
    .long gdt
trampoline_end:

.code32
protected_mode:
    mov $DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $0x20, %eax             # physical address extension
    mov %eax, %cr4
    mov $page_map, %eax
    mov %eax, %cr3
    mov $0xC0000080, %ecx       # EFER
    rdmsr
    or $0x100, %eax             # long mode
    wrmsr
    mov $0x80000001, %eax       # paging and protection
    mov %eax, %cr0
    ljmp $CODE_64, $long_mode

.code64
long_mode:
    mov $1, %edi
    lock xadd %edi, cpus_started
    cmp ${CPUS}, %edi
    jae spare_cpu
    imul $STACK_SIZE, %edi, %esp
    add $(stacks + STACK_SIZE), %esp
    call {cpu_main}
spare_cpu:
    hlt
    jmp spare_cpu

.section .data.boot, "aw"
.balign 0x1000
page_map:
    .quad gigabyte_pages + 3
.balign 0x1000
gigabyte_pages:                 # the first 4 GiB, each at its own address
    .quad 0x00000083, 0x40000083, 0x80000083, 0xC0000093
.balign 0x1000
gdt:
    .quad 0, 0x00CF9A000000FFFF, 0x00CF92000000FFFF, 0x00AF9A000000FFFF
cpus_started:
    .long 0

.section .bss.boot, "aw", @nobits
.balign 16
stacks:
    .skip STACK_SIZE * {CPUS}
