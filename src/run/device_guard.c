#include "run/device_guard.h"

#include "topo/volume.h"

#include <sys/stat.h>

static bool same_device(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISBLK(a.st_mode) && S_ISBLK(b.st_mode) &&
           a.st_rdev == b.st_rdev;
}

int device_guard_writing(const char *device, const char *consent, struct error *error)
{
    if (consent && !same_device(device, consent))
        return REFUSE(error,
                      "will not write to %s: --destroy-data names %s, which is not that device. "
                      "Name the same device in both places.",
                      device, consent);
    char *use = volume_in_use(device);
    char *signature = consent ? NULL : volume_signature(device);
    int status = 0;
    if (use)
        status = REFUSE(error,
                        "will not write to %s, with or without --destroy-data: %s.%s%s%s "
                        "To measure a mounted file system safely, name a directory on it.",
                        device, use, signature ? " It holds " : "", signature ? signature : "",
                        signature ? "." : "");
    else if (!consent)
        status = REFUSE(
            error,
            "will not write to %s: it holds %s. Choose read tests, or add "
            "--destroy-data %s if everything on it may be lost.",
            device, signature ? signature : "no signature that libblkid knows, but may hold data",
            device);
    free(use);
    free(signature);
    return status;
}
