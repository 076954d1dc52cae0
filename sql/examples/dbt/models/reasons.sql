{{ sqlnb.explain(ref('risk'), ref('holdout')) }}
