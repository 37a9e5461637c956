#include "lab/storage.h"

#include "base/text.h"

const struct storage_device storage_devices[] = {
    {"virtio", "/dev/vda", {"virtio_blk"}, {"virtio-blk-pci,drive=disk"}},
    {"nvme", "/dev/nvme0n1", {"nvme"}, {"nvme,drive=disk,serial=sonde"}},
    {"scsi",
     "/dev/sda",
     {"virtio_scsi", "sd_mod"},
     {"virtio-scsi-pci", "scsi-hd,drive=disk,dpofua=on"}},
    {"ram", "/dev/nullb0", {"null_blk"}, {0}},
    {0},
};

const struct storage_filesystem storage_filesystems[] = {
    /*
     * By default a new ext4 reads its bitmaps and zeroes its inode tables in the background,
     * starting at a random time. That I/O would be mixed into every measurement.
     */
    {"ext4",
     "e2fsprogs",
     {"mkfs.ext4", "-qF", "-b4096", "-Elazy_itable_init=1,lazy_journal_init=1"},
     "noinit_itable,no_prefetch_block_bitmaps",
     16},
    {"xfs", "xfsprogs", {"mkfs.xfs", "-qf"}, "defaults", 300},
    {"btrfs", "btrfs-progs", {"mkfs.btrfs", "-qf"}, "defaults", 128},
    {"none", NULL, {0}, NULL, 1},
    {0},
};

const struct storage_device *storage_find_device(const char *name)
{
    for (const struct storage_device *device = storage_devices; device->name; device++)
        if (string_equal(device->name, name))
            return device;
    return NULL;
}

const struct storage_filesystem *storage_find_filesystem(const char *name)
{
    for (const struct storage_filesystem *type = storage_filesystems; type->name; type++)
        if (string_equal(type->name, name))
            return type;
    return NULL;
}
