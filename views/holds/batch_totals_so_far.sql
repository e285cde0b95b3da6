-- `batch_totals` as it would be if no whole batch were held.
{% set statuses = "file_statuses" %}
{% include "core/batch_totals.sql" %}
