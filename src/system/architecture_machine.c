#include "system/architecture_machine.h"

#include <asm/bootparam.h>
#include <cpuid.h>
#include <stdint.h>
#include <string.h>

#define SECTOR_SIZE 512
/* CPUID leaves and bits, from Intel's and AMD's manuals. */
#define LEAF_FEATURES 1U
#define LEAF_EXTENDED_FEATURES 0x80000001U
#define FEATURE_VMX (1U << 5)
#define FEATURE_SVM (1U << 2)

/* The layout is that of the kernel's Documentation/arch/x86/boot.rst. */
bool machine_parse_boot_image(const char *bytes, size_t size, struct boot_image *image)
{
    struct setup_header header;
    if (size < sizeof(struct boot_params))
        return false;
    memcpy(&header, bytes + offsetof(struct boot_params, hdr), sizeof header);
    size_t version = (size_t)header.kernel_version + SECTOR_SIZE;
    size_t payload = ((size_t)header.setup_sects + 1) * SECTOR_SIZE + header.payload_offset;
    if (memcmp(&header.header, "HdrS", 4) != 0 || version >= size ||
        !memchr(bytes + version, 0, size - version) || header.payload_length < sizeof(uint32_t) ||
        payload + header.payload_length > size)
        return false;
    *image = (struct boot_image){
        .version = bytes + version,
        .payload = bytes + payload,
        /* The build appends the uncompressed length, which decompressors take for damage. */
        .payload_size = header.payload_length - sizeof(uint32_t),
    };
    return true;
}

static bool has_feature(unsigned leaf, unsigned feature)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && (ecx & feature);
}

bool machine_has_virtualization(void)
{
    return has_feature(LEAF_FEATURES, FEATURE_VMX) ||
           has_feature(LEAF_EXTENDED_FEATURES, FEATURE_SVM);
}
