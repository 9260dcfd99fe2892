/* Programs that hang, fault and die. Every hang is a kernel that ends by itself. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evtrace.h"
#include "scenario.h"

static CUfunction good;
static CUstream stream;

static void launch(CUfunction kernel, int count)
{
    for (int i = 0; i < count; i++)
        spin(kernel, stream, 2 * US);
}

static void warm_up(int count)
{
    open_device(0);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    good = load_kernel("good", NULL);
    launch(good, count);
    OK(cuCtxSynchronize());
}

/* Prints its pid, and hangs for as many milliseconds as the argument says. The kernel has run often
 * before, so that sampling passes over it. */
SCENARIO(hang)
{
    warm_up(10);

    CUfunction culprit = load_kernel("culprit", NULL), behind = load_kernel("behind", NULL);

    for (int i = 0; i < 150; i++) {
        launch(culprit, 1);
        launch(behind, 3);
    }
    OK(cuCtxSynchronize());
    evtrace_range_push("forward");
    spin(culprit, stream, argument_or(1000) * MS);
    evtrace_range_pop();
    launch(behind, 3);
    fprintf(stderr, "hanging in %d\n", getpid());
    evtrace_range_push("waiting");
    printf("synchronize gave %d\n", cuCtxSynchronize());
    evtrace_range_pop();
}

/* The culprit holds up another stream too, whose kernel is innocent. */
SCENARIO(hang_across_streams)
{
    warm_up(10);

    CUstream other = new_stream(CU_STREAM_NON_BLOCKING),
             bystander = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    CUfunction culprit = load_kernel("culprit", NULL), behind = load_kernel("behind", NULL);

    launch(behind, 1);
    spin(culprit, stream, argument_or(1000) * MS);
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(other, event, 0));
    spin(behind, other, 0);
    for (int i = 0; i < 10; i++)
        spin(good, bystander, 0);
    fprintf(stderr, "hanging in %d\n", getpid());
    OK(cuCtxSynchronize());
}

/* A graph whose second kernel has the argument's name: "fault" faults, and any other hangs. */
SCENARIO(trouble_in_graph)
{
    CUgraph graph;

    warm_up(10);

    CUfunction culprit = load_kernel(argument, NULL);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(good, 1);
    spin(culprit, stream, (strcmp(argument, "fault") == 0 ? 1 : 1000) * MS);
    OK(cuStreamEndCapture(stream, &graph));

    CUgraphExec exec = instantiate(graph);

    evtrace_range_push("decode");
    OK(cuGraphLaunch(exec, stream));
    evtrace_range_pop();
    printf("synchronize gave %d\n", cuCtxSynchronize());
    printf("destroying gave %d\n", cuGraphExecDestroy(exec));
}

/* The last launch waits longer than a short --hang-timeout, but its stream keeps moving. */
SCENARIO(long_queue)
{
    warm_up(1);
    for (int i = 0; i < 90; i++)
        spin(good, stream, 10 * MS);
    OK(cuCtxSynchronize());
}

/* A rank of a job: the "odd" one never reaches the collective, in which the others wait. */
SCENARIO(rank)
{
    warm_up(5);
    if (strcmp(argument, "odd") == 0) {
        evtrace_range_push("load batch");
        fprintf(stderr, "hanging in %d\n", getpid());
        sleep(30);
        return;
    }
    spin(load_kernel("all_reduce", NULL), stream, argument_or(3000) * MS);
    fprintf(stderr, "hanging in %d\n", getpid());
    OK(cuCtxSynchronize());
}

SCENARIO(late_fault)
{
    warm_up(10);

    CUfunction fault = load_kernel("fault", NULL), after = load_kernel("after", NULL);

    usleep(300000);
    launch(good, 1000);
    evtrace_range_push("backward");
    try_spin(fault, stream, 1 * MS, 1);
    evtrace_range_pop();
    for (int i = 0; i < 5; i++)
        try_spin(after, stream, 0, 1); /* whether these fail is a matter of timing */
    printf("synchronize gave %d\n", cuCtxSynchronize());
}

/* Works steadily, says how much was finished half a second ago, and dies of the given signal. */
SCENARIO(dies_at_work)
{
    long finished = 0, finished_early = 0;

    warm_up(0);
    launch(good, 1);
    for (int64_t end = now_ns() + 900 * MS; now_ns() < end; usleep(1000)) {
        launch(good, 1);
        OK(cuStreamSynchronize(stream));
        finished++;
        if (now_ns() < end - 500 * MS)
            finished_early = finished;
    }
    fprintf(stderr, "finished %ld\n", finished_early);
    raise((int)argument_or(SIGKILL));
}

static void exit_from_thread(int number)
{
    exit(7 + number);
}

/* With a kernel in flight, it ends from another "thread", or through _exit: "now", "later",
 * or after a "vfork" child has. */
SCENARIO(exit_oddly)
{
    bool later = strcmp(argument, "later") == 0;

    warm_up(10);
    spin(good, stream, (later ? 1000 : 50) * MS);
    if (strcmp(argument, "thread") == 0)
        on_threads(1, exit_from_thread);
    if (strcmp(argument, "vfork") == 0) {
        if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
            _exit(0);
        launch(good, 1);
    }
    if (later)
        usleep(600000);
    _exit(7);
}

static atomic_int signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

SCENARIO(count_signals)
{
    struct sigaction counting = {.sa_handler = count_signal};

    sigaction(SIGINT, &counting, NULL);
    sigaction(SIGTERM, &counting, NULL);
    warm_up(10);
    fprintf(stderr, "hanging in %d\n", getpid());
    for (int64_t end = now_ns() + 30000 * MS; !signals && now_ns() < end;)
        usleep(1000);
    for (int i = 0; i < 20; i++) /* time for a second one */
        usleep(10000);
    printf("%d signals\n", signals);
    exit(5);
}

static void reap(pid_t child)
{
    int status = -1;

    waitpid(child, &status, 0);
    printf("child %d\n", status);
}

static void fork_or_launch(int number)
{
    for (int i = 0; number == 0 && i < 20; i++) {
        pid_t child = fork();

        if (child == 0) {
            alarm(20);
/* Unlike glibc's, a sanitizer's own malloc and pthread_once can be left locked by a fork. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
            evtrace_range_push("in the child");
            evtrace_range_pop();
#endif
            _exit(0);
        }
        reap(child);
    }
    for (int i = 0; number > 0 && i < 2000; i++) {
        evtrace_range_push("in the parent");
        launch(good, 1);
        evtrace_range_pop();
    }
}

SCENARIO(forks_beside_launches)
{
    warm_up(1);
    on_threads(3, fork_or_launch);
    OK(cuCtxSynchronize());
}

/* The parent leaves at once; whoever reads its output waits for the daemon. */
SCENARIO(daemonize)
{
    if (daemon(0, 1) != 0)
        exit(3);
    warm_up(10);
    puts("the daemon is done");
}

SCENARIO(inherited_files)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    while (folder && readdir(folder))
        count++;
    printf("%d descriptors\n", count);
    if (folder)
        closedir(folder);
}

/* Spawns a program, and then becomes another, which uses CUDA too. */
SCENARIO(spawn_and_exec)
{
    pid_t child;

    warm_up(10);
    usleep(600000);
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL,
                    (char *[]){"scenario", "inherited_files", NULL}, environ) != 0)
        exit(3);
    reap(child);
    execl("/proc/self/exe", "scenario", "work", "3", NULL);
    exit(3);
}

/* Takes over every low descriptor, as a daemon does, for a file that nobody should write. */
SCENARIO(reused_descriptors)
{
    struct stat status;

    warm_up(10);

    int own = open(argument, O_RDWR | O_CREAT | O_TRUNC, 0600);

    for (int fd = 3; fd < 64; fd++)
        dup2(own, fd);
    for (int i = 0; i < 10; i++) {
        launch(good, 1);
        usleep(50000);
    }
    printf("%ld bytes\n", fstat(own, &status) == 0 ? (long)status.st_size : -1);
}
