"""Pure rules on plain data: no I/O, no asyncio and no clock."""
