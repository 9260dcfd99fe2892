/* Asks dlsym the questions whose answers depend on who calls it, in a process without CUDA.
 * Built as a program, and with -DPLUGIN as the RTLD_LOCAL library that it loads. */
#include <dlfcn.h>
#include <stdio.h>

static void say(const char *claim, int holds)
{
    printf("%s: %s\n", claim, holds ? "yes" : "no");
}

#ifdef PLUGIN
__attribute__((visibility("default"))) void cube_of_plugin(void);
void cube_of_plugin(void)
{
    say("RTLD_DEFAULT reaches a local library's own symbols",
        dlsym(RTLD_DEFAULT, "cube_of_plugin") == (void *)cube_of_plugin);
    say("RTLD_NEXT skips the caller", dlsym(RTLD_NEXT, "cube_of_plugin") == NULL);
}
#else
int main(int argc, char **argv)
{
    void (*plugin)(void) = argc > 1 ? dlsym(dlopen(argv[1], RTLD_NOW), "cube_of_plugin") : NULL;

    if (!plugin)
        return 2;
    plugin();
    say("RTLD_NEXT reaches libc", dlsym(RTLD_NEXT, "puts") != NULL);
    dlerror();
    say("a failure sets dlerror", !dlsym(RTLD_DEFAULT, "cube_of_plugin") && dlerror());
    say("a success leaves it clean", dlsym(RTLD_DEFAULT, "puts") && !dlerror());
    say("no driver seems to be there", !dlsym(RTLD_DEFAULT, "cuInit") && dlerror());
    say("not by handle either", !dlsym(dlopen(NULL, RTLD_NOW), "cuLaunchKernel") && dlerror());
    return 0;
}
#endif
