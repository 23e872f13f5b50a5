/* Adds to a counter for ever. It needs no C library, so it builds for 32-bit targets anywhere. */
static volatile int counter;

void start(void) __asm__("_start");

void start(void)
{
	for (;;)
		counter++;
}
