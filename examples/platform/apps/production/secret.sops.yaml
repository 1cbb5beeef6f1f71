apiVersion: v1
kind: Secret
metadata:
  name: storefront
stringData:
  PAYMENT_TOKEN: ENC[AES256_GCM,data:mgQ5mcalsj1lEP60/J7MkJxUGmK3iZYP9A==,iv:VRz64YWMGvF6VW1YuNw4yc5j52/BnsNtho/GR3lDF7I=,tag:LtDF7XxfZzKk8ztpUr50Aw==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBVZ3MweWtYQy9tTkRCa3pt
        dXh3Tkw4SEdZNVVRb2FpcElTRXNlQXlXSFUwCkxXWnFDcVVneDgrSGdWU1I5K3I3
        VkZHWmlZazlyZUtwZnJKak9wUFVnMmMKLS0tIFhUWUxpdW1rMWRsZEhadWxIZjZD
        SWJkUWFnTHBERU9SREFvamRTWGg4b0kK+MKPlFZ9bAEmU1WpaOwgCfuKSr0g6Bsy
        UqlYq1fNB6CxgaLHj5VOG3pe5WsOp/WR+Oe+2ChjtGj5/UPDJ6TUhg==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1u4vukehemh9z9pgny38hn0qsehgctuvjj6cg3002ku2vnz9gkayq28jkff
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-25T13:58:32Z"
  mac: ENC[AES256_GCM,data:sa87HHaCkSEYE2CnNkYuiG6puSgZTJsnUh6adOSHkwgLniQUoBjmLiymXEvj9gX0xUfVtK855ODXYDUoh1bKuDgmmki6ZhYpwUEtPVhAOH/waJ2H1c+D6hYAdkAPUYBJk8zbGULyQIaZ6AmOebGMJqZW/G8BBbdBZUs7i0GROeI=,iv:7sMVCobR5UWoxgnhwq/ZBJPGHMgTWDMsdmUzLAYYwCo=,tag:MxQpFBW8FaI+IrEsuuyKFQ==,type:str]
  version: 3.13.1
