/*
 * Runs a command as root with only some capabilities.
 * Usage: with_capabilities cap_bpf,cap_perfmon COMMAND...
 */
#include <linux/securebits.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <unistd.h>

static int pass_on(const char *name)
{
	cap_t held = cap_get_proc();
	cap_value_t capability;
	int failed = cap_from_name(name, &capability) ||
		     cap_set_flag(held, CAP_INHERITABLE, 1, &capability, CAP_SET) ||
		     cap_set_proc(held) || cap_set_ambient(capability, CAP_SET);

	cap_free(held);
	return failed;
}

int main(int argc, char **argv)
{
	int failed = argc < 3 || cap_set_secbits(SECBIT_NOROOT);

	for (char *name; !failed && (name = strsep(&argv[1], ","));)
		failed = pass_on(name);
	if (!failed)
		execvp(argv[2], argv + 2);
	perror("with_capabilities");
	return 126;
}
