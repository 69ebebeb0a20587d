---
{read-only: yes, components: [xload, azstorage], block_cache: {path: /c, disk-size-mb: 64},
 azstorage: {account-name: a, sas: '?sv=1&sig=x', use-http: true, cap-iops: -1, container: ~}}
...
