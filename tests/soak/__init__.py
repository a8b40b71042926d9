"""Random configs and edits, applied under faults and kills, and judged by a census through OpenStack's API."""
