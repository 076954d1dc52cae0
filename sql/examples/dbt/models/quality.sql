{{ sqlnb.evaluate(ref('risk'), ref('holdout')) }}
