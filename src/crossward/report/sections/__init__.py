"""The report's sections. To add one, write its builder and list it in `page.SECTIONS`."""
