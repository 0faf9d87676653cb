/* A panic aborts, so nothing reads the unwinding tables, which would be an eighth of the binary.
   The start-up code registers the table's two ends, so those stay. */
SECTIONS {
    /DISCARD/ : { *(EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .eh_frame) *(.gcc_except_table*) }
} INSERT AFTER .text;
