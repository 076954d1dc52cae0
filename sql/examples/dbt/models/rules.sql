{{ sqlnb.rules(ref('risk'), ref('holdout')) }}
